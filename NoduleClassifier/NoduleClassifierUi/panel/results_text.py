"""Progress, and what the model and the rules say about the chosen nodule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from slicer.i18n import tr as _

from NoduleClassifierLib.clinical.assessment import NoduleAssessment, assess
from NoduleClassifierLib.clinical.rule_inputs import Advice
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import Status
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.reports.advice import BROCK_NOTICE, advice_lines, describe_advice
from NoduleClassifierLib.reports.text import describe_details, describe_probability, describe_workings
from NoduleClassifierLib.worker.messages import comparison_key
from NoduleClassifierUi.panel.wording import for_the_panel
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.worker.scoring import Scoring

_STAGES = ("", "outlining", "scoring")


class ResultsText:
    def __init__(self, ui: Any, store: SceneStore, scoring: Scoring) -> None:
        self.ui, self._store, self._scoring = ui, store, scoring

    def show_progress(self) -> None:
        entries = self._store.entries
        done = sum(not entry.waiting for entry in entries)
        self.ui.retryButton.visible = any(
            entry.failure or entry.needs_hindsight in self._scoring.queue.failures for entry in entries
        )
        if job := self._scoring.job:
            self.ui.progressRow.visible, self.ui.progressBar.maximum = True, 100
            self.ui.progressBar.value = round(100 * self._scoring.queue.progress.share)
            self.ui.progressBar.format = f"{job.title} %p%" if self.ui.progressBar.value else job.title
            return
        name = self._scoring.queue.progress.stage
        stage = _STAGES.index(name) if name in _STAGES else 0
        self.ui.progressRow.visible = done < len(entries)
        self.ui.progressBar.maximum = len(_STAGES) * max(len(entries), 1)
        self.ui.progressBar.value = len(_STAGES) * done + stage
        doing = (_("Starting"), _("Outlining"), _("Scoring"))[stage]
        self.ui.progressBar.format = f"{doing} {done + 1}/{len(entries)}"

    def show(self, entry: Entry | None) -> NoduleAssessment | None:
        case, finding = self._store.case, entry and entry.finding
        self.show_progress()
        self.ui.noticeLabel.text = case.model.notice if case else ""
        self.ui.probabilityLabel.text = ""
        if case and finding and finding.probability is not None:
            self.ui.probabilityLabel.text = f"{case.model.label}: {describe_probability(finding)}"
        self.ui.probabilityLabel.visible = bool(self.ui.probabilityLabel.text)
        if finding:
            lines = (
                describe_details(finding, case) + describe_workings(finding, case.model)
                if case
                else [finding.message]
            )
            if entry and (failure := self._scoring.queue.failures.get(comparison_key(entry.mark.digest))):
                lines.append(_("The other models gave no answer: {reason}").format(reason=failure))
        elif entry:
            lines = [entry.failure]
        elif self._store.ct:
            lines = [_("Press 'Find nodules'. Or press 'Click a nodule' or N, then click inside one.")]
        else:
            lines = [_("Load a chest CT, or press 'Sample' to try a synthetic one.")]
        self.ui.detailsLabel.text = for_the_panel("\n".join(lines))
        return self._show_advice(entry)

    def _show_advice(self, entry: Entry | None) -> NoduleAssessment | None:
        case, nodule, lines = self._store.case, None, []
        if case and entry and entry.finding:
            nodule = self._store.assessment.nodules[
                [other for other in self._store.entries if other.finding].index(entry)
            ]
            lines = [f"{title}: {line}" for title, line in advice_lines(nodule, case).items()]
            lines = [f"{entry.name}:", *lines] if lines else []
            lines += [BROCK_NOTICE] if nodule and nodule.brock.result else []
        if case and (exam := _exam_so_far(case, self._store.entries, self._store.assessment.exam)):
            lines.insert(0, _("Whole exam: Lung-RADS {advice}").format(advice=describe_advice(exam)))
        self.ui.adviceLabel.text = "\n".join(lines)
        self.ui.adviceLabel.visible = bool(lines)
        return nodule


def _exam_so_far(case: Case, entries: Sequence[Entry], of_case: Advice | None) -> Advice | None:
    """A mark that has no result yet leaves it provisional."""
    if not (of_case and (entries or case.patient.no_nodules)):
        return None
    unscored = [Finding(entry.name, Status.FAILED) for entry in entries if not entry.finding]
    return assess(replace(case, findings=(*case.findings, *unscored))).exam if unscored else of_case
