"""Bringing what an earlier release stored up to the present formats."""

from typing import Any

# Version 1 kept these in the code. They must never follow today's defaults.
_SLABS_OF_VERSION_1 = {
    "window_hu": (-1000.0, 1000.0),
    "close_up_share": 2 / 3,
    "native_slice_slack": 1.15,
    "diameter_per_deviation": 4.5,
    "area_power": 1.5,
    "widest_shown_mm": None,
}
_LIMITS_OF_VERSION_1 = {"smallest_mm": 3.0, "largest_mm": 70.0, "thickest_slice_mm": 5.0}


def model_card_from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """It had one network."""
    settings = fields["preprocessing"]
    network = {
        "name": fields["architecture"],
        "file": "network.onnx",
        "architecture": fields["architecture"],
        "preprocessing": settings | (_SLABS_OF_VERSION_1 if settings["kind"] == "slabs" else {}),
        "members": fields["members"],
    }
    return fields | {"networks": [network], "limits": _LIMITS_OF_VERSION_1}
