"""The standard terms of a nodule's segment, as Slicer spells them."""

from NoduleClassifierLib.core.sides import LEFT, RIGHT

SIDE_CODES = {LEFT: "7771000", RIGHT: "24028007"}  # SNOMED CT


def terminology(side: str | None) -> str:
    return (
        "Segmentation category and type - DICOM master list"
        "~SCT^49755003^Morphologically Altered Structure~SCT^27925004^Nodule~^^"
        "~Anatomic codes - DICOM master list~SCT^39607008^Lung~"
        + (f"SCT^{SIDE_CODES[side]}^{side.capitalize()}" if side else "^^")
    )
