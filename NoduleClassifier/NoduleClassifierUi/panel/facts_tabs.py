"""The tabs where the reader gives facts about the patient and the chosen nodule."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from slicer.i18n import tr as _

from NoduleClassifierLib.clinical.assessment import NoduleAssessment
from NoduleClassifierLib.clinical.contradictions import require_consistent
from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core import facts
from NoduleClassifierLib.core.facts import NoduleFacts, PatientFacts
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.sides import LEFT, RIGHT
from NoduleClassifierLib.reports.advice import TITLES
from NoduleClassifierLib.reports.pictures.solid_core import core_mm_of
from NoduleClassifierUi.panel.facts_form import FactsForm
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.store import SceneStore

UserAction = Callable[[], AbstractContextManager[None]]

_ONLY_FOR = {
    facts.LUNG_RADS: {"baseline", "incomplete", "other_finding", "suspicious", "new", "earlier_category"},
    facts.FLEISCHNER: {"high_risk", "cancer_or_immunosuppression"},
}
_FLAGS = ("incomplete", "other_finding", "lymph_node", "suspicious")  # they count only when set


class FactsTabs:
    def __init__(self, ui: Any, store: SceneStore, user_action: UserAction) -> None:
        self.ui, self._store, self._user_action = ui, store, user_action
        self._entry: Entry | None = None
        self._words: dict[str | bool, str] = {
            True: _("yes"),
            False: _("no"),
            "female": _("female"),
            "male": _("male"),
            facts.SOLID: _("solid"),
            facts.PART_SOLID: _("part-solid"),
            facts.NON_SOLID: _("non-solid"),
            facts.LUNG_RADS: _("{guideline} (screening)").format(guideline=TITLES[facts.LUNG_RADS]),
            facts.FLEISCHNER: _("{guideline} (incidental)").format(guideline=TITLES[facts.FLEISCHNER]),
        }
        self.patient = FactsForm(ui.patientForm, PatientFacts, _patient_rows(), self._words, self._on_patient)
        self.nodule = FactsForm(ui.noduleForm, NoduleFacts, _nodule_rows(), self._words, self._on_nodule)
        ui.resetAxesButton.connect("clicked()", self._reset_axes)
        ui.coreSlider.connect("valueChanged(int)", lambda tenths: self._on_nodule("core_mm", tenths / 10))
        self._lobes = dict(zip(facts.LOBES, (ui.upperButton, ui.middleButton, ui.lowerButton), strict=True))
        for lobe in self._lobes:
            self._connect_lobe(lobe)

    def show(self, entry: Entry | None, nodule: NoduleAssessment | None) -> None:
        case = self._store.case
        self._entry, patient = entry, case.patient if case else self._store.patient
        given = entry.note.facts if entry else NoduleFacts()
        hidden = {
            name for guideline, names in _ONLY_FOR.items() if guideline != patient.guideline for name in names
        }
        hidden |= set() if patient.guideline else {"benign_pattern", "lymph_node"}
        hidden |= {"core_mm"} if given.type in (facts.SOLID, facts.NON_SOLID) else set()
        hidden |= {"new"} if nodule and nodule.growth else {"earlier_category", "earlier_type"}
        hidden |= {"new"} if patient.baseline else set()
        hidden |= {"upper_lobe"}  # the lobe answers it
        hidden -= given.given().keys()  # so that a fact which now contradicts another can be taken back
        advice = (nodule.brock, nodule.guideline) if nodule and case and case.asks_for_rules else ()
        missing = {name for result in advice if result for name in result.missing}
        otherwise = dict.fromkeys(_FLAGS, _("not set")) | {"guideline": _("none")} | self._predicted(entry)
        for name, source in case.patient_sources.items() if case else ():
            value = getattr(patient, name)
            words = (
                _("from the headers: {value}")
                if source is facts.Source.HEADER
                else _("carried over: {value}")
            )
            otherwise[name] = words.format(value=self._words.get(value, value) if name != "age" else value)
        self._show_lobe_and_core(entry.finding if entry else None, is_lobe_missing="upper_lobe" in missing)
        self.patient.show(self._store.patient, hidden, missing, otherwise)
        self.nodule.show(given, hidden, missing, otherwise)
        self.ui.patientForm.enabled = self._store.ct is not None
        self.ui.noduleForm.enabled = entry is not None
        self.ui.resetAxesButton.visible = given.axes is not None

    def _show_lobe_and_core(self, finding: Finding | None, *, is_lobe_missing: bool) -> None:
        ui, side = self.ui, finding and finding.side
        ui.lobeRow.visible = bool(finding and finding.size)
        ui.lobeLabel.text = {LEFT: _("Left lobe:"), RIGHT: _("Right lobe:")}.get(side or "", _("Lobe:"))
        ui.lobeLabel.styleSheet = "font-weight: bold" if is_lobe_missing else ""
        ui.middleButton.visible = side != LEFT
        for lobe, button in self._lobes.items():
            button.checked = bool(finding and finding.facts.lobe == lobe)
        ui.coreRow.visible = bool(finding and finding.size and finding.type == facts.PART_SOLID)
        if finding and finding.size:
            core_mm = core_mm_of(finding)
            ui.coreLabel.text = (
                _("Solid core: {size:.1f} mm").format(size=core_mm) if core_mm else _("Solid core: none")
            )
            ui.coreSlider.blockSignals(True)
            ui.coreSlider.maximum = round(10 * finding.size.mean_diameter_mm)
            if not ui.coreSlider.sliderDown:
                ui.coreSlider.value = round(10 * (core_mm or 0))
            ui.coreSlider.blockSignals(False)

    def _connect_lobe(self, lobe: str) -> None:
        self._lobes[lobe].connect(
            "clicked(bool)", lambda on: self._change_nodule(lobe=lobe if on else None, upper_lobe=None)
        )

    def _predicted(self, entry: Entry | None) -> dict[str, str]:
        if not (entry and (finding := entry.finding) and finding.size):
            return {}
        inputs = RuleInputs.of(replace(finding, facts=NoduleFacts()))
        predicted = {
            "type": inputs.type,
            "spiculated": inputs.spiculated,
            "benign_pattern": inputs.benign_pattern,
        }
        words = {
            name: _("predicted: {value}").format(value=self._words[value])
            for name, value in predicted.items()
            if value is not None
        }
        if finding.dense_part_mm and finding.type == facts.PART_SOLID:
            words["core_mm"] = _("measured: {size}").format(size=finding.dense_part_mm)
        if finding.facts.earlier and finding.facts.earlier.category:
            words["earlier_category"] = _("from its CT: {value}").format(value=finding.facts.earlier.category)
        return words

    def _on_patient(self, name: str, value: Any) -> None:
        with self._user_action():
            self._store.set_patient(replace(self._store.patient, **{name: value}))

    def _on_nodule(self, name: str, value: Any) -> None:
        self._change_nodule(**{name: value})

    def _reset_axes(self) -> None:
        self._change_nodule(long_axis_mm=None, short_axis_mm=None, axes=None)

    def _change_nodule(self, **changes: Any) -> None:
        with self._user_action():
            if not (entry := self._entry):
                return
            if changes.get("type") in (facts.SOLID, facts.NON_SOLID):
                changes["core_mm"] = None  # its field is about to be hidden
            if (finding := entry.finding) and any(value is not None for value in changes.values()):
                require_consistent(
                    replace(finding, facts=replace(finding.facts, **changes)), self._store.patient
                )
            self._store.note(entry, facts=replace(entry.note.facts, **changes))


def _patient_rows() -> dict[str, tuple[str, str]]:
    return {
        "guideline": (_("Guideline"), _("Brock's risk needs none.")),
        "age": (_("Age"), _("In years.")),
        "sex": (_("Sex"), _("For Brock's risk.")),
        "family_history": (_("Family history"), _("Of lung cancer.")),
        "emphysema": (_("Emphysema"), _("As seen on the CT.")),
        "nodule_count": (_("Nodules in all"), _("In the whole scan, so at least as many as are marked.")),
        "baseline": (_("First screening"), _("If not, say which nodules are new, and pair the others.")),
        "incomplete": (_("Incomplete (0)"), _("The exam is incomplete, or infection is likely.")),
        "other_finding": (_("Other finding (S)"), _("A significant finding that is not lung cancer.")),
        "high_risk": (_("High risk"), _("Such as from heavy smoking or older age.")),
        "cancer_or_immunosuppression": (
            _("Cancer, low immunity"),
            _("Known cancer or immunosuppression, where the guideline does not apply."),
        ),
    }


def _nodule_rows() -> dict[str, tuple[str, str]]:
    return {
        "type": (_("Type"), _("Correct the prediction if you disagree.")),
        "core_mm": (_("Solid core (mm)"), _("Its mean diameter. A new outline measures it again.")),
        "spiculated": (_("Spiculated"), _("Correct the prediction if you disagree.")),
        "upper_lobe": (_("Upper lobe"), _("For Brock's risk.")),
        "benign_pattern": (_("Benign pattern"), _("Fat, or a benign pattern of calcification.")),
        "lymph_node": (
            _("Like a lymph node"),
            _("Juxtapleural or perifissural, smooth, and of benign shape."),
        ),
        "suspicious": (_("More signs (4X)"), _("Further suspicious signs make a 3 or 4 a 4X.")),
        "new": (_("New"), _("Since the last screening. If it is not, pair it under 'Earlier CT'.")),
        "earlier_type": (_("Earlier type"), _("Its type on the earlier CT, if not as predicted there.")),
        "earlier_category": (_("Earlier category"), _("Its Lung-RADS category on the earlier CT.")),
    }
