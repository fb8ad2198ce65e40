"""The reader's clicks, facts and pairs, as they are typed on the command line."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import NoduleFacts, PatientFacts
from NoduleClassifierLib.core.marks import Point, named
from NoduleClassifierLib.core.volume import Position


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
    return patient, {nodule: NoduleFacts(**values) for nodule, values in given.items()}


def parse_pairs(texts: Sequence[str]) -> dict[str, str]:
    """From 'NOW=THEN', or from one name for both."""
    parts = (text.partition("=") for text in texts)
    return {now.strip(): (then or now).strip() for now, _, then in parts}


def parse_points(
    clicks: Sequence[str], include: Sequence[str], exclude: Sequence[str], tightness: float
) -> list[Point]:
    """A correction goes to the point that it names, as in 'Nodule 2:X,Y,Z', or else to the nearest."""
    points = [Point(_parse_position(text), tightness=tightness) for text in clicks]
    if (include or exclude or tightness) and not points:
        raise InputError("--include, --exclude and --tightness correct the outline of a --point. Give one.")
    names = [point.name for point in named(points)]
    for side, texts in (("include", include), ("exclude", exclude)):
        for name, _, text in (text.rpartition(":") for text in texts):
            position = _parse_position(text)
            if name and name.strip() not in names:
                raise InputError(f"'{name}' names no --point. They are called: {', '.join(names)}.")
            nearest = min(range(len(points)), key=lambda n: math.dist(points[n].position, position))
            n = names.index(name.strip()) if name else nearest
            points[n] = points[n].changed(**{side: (*getattr(points[n], side), position)})
    return points


def _parse_position(text: str) -> Position:
    with suppress(ValueError):
        x, y, z = map(float, text.replace("\N{MINUS SIGN}", "-").strip(" ()[]").split(","))
        if math.isfinite(x + y + z):
            return x, y, z
    raise InputError(f"'{text}' is not a point. Give three numbers in LPS mm, like --point=72.3,75.5,-189.")
