"""Progress, and what the model and the rules say about the chosen nodule."""

from typing import Any

from slicer.i18n import tr as _

from NoduleClassifierLib.clinical.assessment import NoduleAssessment, assess
from NoduleClassifierLib.reports.advice import BROCK_NOTICE, advice_lines, describe_advice
from NoduleClassifierLib.reports.text import describe_details, describe_probability
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.store import Scoring

_STAGES = ("", "outlining", "scoring")


class ResultsText:
    def __init__(self, ui: Any, scoring: Scoring) -> None:
        self.ui, self._scoring = ui, scoring

    def show_progress(self) -> None:
        entries = self._scoring.entries
        done = sum(not entry.waiting for entry in entries)
        stage = _STAGES.index(self._scoring.stage)
        self.ui.progressRow.visible = done < len(entries)
        self.ui.progressBar.maximum = len(_STAGES) * max(len(entries), 1)
        self.ui.progressBar.value = len(_STAGES) * done + stage
        doing = (_("Starting"), _("Outlining"), _("Scoring"))[stage]
        self.ui.progressBar.format = f"{doing} {done + 1}/{len(entries)}"
        self.ui.retryButton.visible = any(entry.failure for entry in entries)

    def show(self, entry: Entry | None) -> NoduleAssessment | None:
        case, finding = self._scoring.case, entry and entry.finding
        self.show_progress()
        self.ui.noticeLabel.text = case.model.notice if case else ""
        self.ui.probabilityLabel.text = ""
        if finding and finding.probability is not None:
            self.ui.probabilityLabel.text = _("Malignancy: {probability}").format(
                probability=describe_probability(finding)
            )
        self.ui.probabilityLabel.visible = bool(self.ui.probabilityLabel.text)
        if finding:
            lines = describe_details(finding, case.model) if case else [finding.message]
            if entry and (failure := self._scoring.failures.get(entry.mark.digest)):
                lines.append(_("The other models gave no answer: {reason}").format(reason=failure))
        elif entry:
            lines = [entry.failure]
        elif self._scoring.ct:
            lines = [_("Press 'Click a nodule' or N, then click inside one in a slice view.")]
        else:
            lines = [_("Load a chest CT, or press 'Sample' to try a synthetic one.")]
        self.ui.detailsLabel.text = "\n".join(lines)
        return self._show_advice(entry)

    def _show_advice(self, entry: Entry | None) -> NoduleAssessment | None:
        case, nodule, lines = self._scoring.case, None, []
        if case and entry and entry.finding:
            assessment = assess(case)
            nodule = assessment.nodules[[own for own in self._scoring.entries if own.finding].index(entry)]
            lines = [f"{title}: {line}" for title, line in advice_lines(nodule, case.patient).items()]
            lines += [BROCK_NOTICE] if nodule and nodule.brock.result else []
            if assessment.exam and all(own.finding for own in self._scoring.entries):
                lines.insert(
                    0, _("Whole exam: Lung-RADS {advice}").format(advice=describe_advice(assessment.exam))
                )
        self.ui.adviceLabel.text = "\n".join(lines)
        self.ui.adviceLabel.visible = bool(lines)
        return nodule
