"""The reader's facts and pairs, as they are typed on the command line."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import NoduleFacts, PatientFacts


def parse_facts(texts: Sequence[str]) -> tuple[PatientFacts, dict[str, NoduleFacts]]:
    """From 'age=65' for the patient, and 'Nodule 1:type=solid' for a nodule."""
    given: dict[str, dict[str, Any]] = defaultdict(dict)
    for text in texts:
        subject, _, value = text.rpartition("=")
        nodule, _, name = (part.strip() for part in subject.rpartition(":"))
        name = name.lower().replace("-", "_").replace(" ", "_")
        if not name or (not nodule and name in NoduleFacts.askable()):
            raise InputError(f"--fact is '{text}'. Give it like age=65, or like 'Nodule 1:upper_lobe=yes'.")
        parsed = (NoduleFacts if nodule else PatientFacts).parse(name, value)
        if given[nodule].setdefault(name, parsed) != parsed:
            raise InputError(f"'{subject}' is given twice. Keep one.")
    patient = PatientFacts(**given.pop("", {}))
    return patient, {nodule: NoduleFacts(**own) for nodule, own in given.items()}


def parse_pairs(texts: Sequence[str]) -> dict[str, str]:
    """From 'NOW=THEN', or from one name for both."""
    parts = (text.partition("=") for text in texts)
    return {now.strip(): (then or now).strip() for now, _, then in parts}
