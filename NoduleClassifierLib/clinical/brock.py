"""The Brock (PanCan) full model with spiculation (McWilliams et al., NEJM 2013, table 2)."""

import math

from NoduleClassifierLib.clinical.rule_inputs import Advice, RuleInputs, ask_for
from NoduleClassifierLib.core.facts import NON_SOLID, PART_SOLID, SOLID, PatientFacts

_BY_TYPE = {SOLID: 0.0, PART_SOLID: 0.3770, NON_SOLID: -0.1276}


def brock(nodule: RuleInputs, patient: PatientFacts) -> tuple[float | None, Advice]:
    """The risk of cancer, and what it rests on."""
    if nodule.benign_pattern:
        return None, Advice(rule="it is not for a nodule with fat or a benign pattern of calcification")
    if question := ask_for(
        age=patient.age,
        sex=patient.sex,
        family_history=patient.family_history,
        emphysema=patient.emphysema,
        nodule_count=patient.nodule_count,
        type=nodule.type,
        spiculated=nodule.spiculated,
        upper_lobe=nodule.facts.is_in_upper_lobe,
        benign_pattern=nodule.benign_pattern if nodule.looks_calcified else False,
    ):
        return None, question
    assert patient.age and patient.nodule_count and nodule.type
    log_odds = (
        -6.7892
        + 0.0287 * (patient.age - 62)
        + 0.6011 * (patient.sex == "female")
        + 0.2961 * bool(patient.family_history)
        + 0.2953 * bool(patient.emphysema)
        - 5.3854 * ((nodule.long_axis_mm / 10) ** -0.5 - 1.58113883)  # the constant centres on 4 mm
        + _BY_TYPE[nodule.type]
        + 0.6581 * bool(nodule.facts.is_in_upper_lobe)
        - 0.0824 * (patient.nodule_count - 4)
        + 0.7729 * bool(nodule.spiculated)
    )
    risk = 1 / (1 + math.exp(-log_odds))
    spiculation = "spiculated" if nodule.spiculated else "not spiculated"
    looks = (
        f"{word} (predicted)" if nodule.is_predicted(fact) else word
        for fact, word in (("type", nodule.type), ("spiculated", spiculation))
    )
    rule = f"{', '.join(looks)}, {nodule.long_axis_mm:.1f} mm long; fitted on screened smokers aged 50 to 75"
    rule += "" if 50 <= patient.age <= 75 else ", which this patient is not"
    if nodule.facts.earlier or nodule.facts.new or patient.baseline is False:
        rule += "; it is for first scans, and this is a follow-up"
    return round(risk, 6), Advice(f"{risk:.1%}" if risk >= 0.0005 else "<0.1%", rule)
