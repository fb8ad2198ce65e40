"""What `import NoduleClassifierLib` offers."""

from os import PathLike
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.finding import Case, Finding
from NoduleClassifierLib.core.roi import Box, Mask, Point, Roi, named
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.imaging.ct import read_ct
from NoduleClassifierLib.imaging.roi_files import read_rois
from NoduleClassifierLib.inference.loading import load_classifier
from NoduleClassifierLib.pipeline import analyse
from NoduleClassifierLib.reports.folder import require_unused, write_folder

__all__ = [
    "Box",
    "Case",
    "Finding",
    "InputError",
    "Mask",
    "Point",
    "Status",
    "Volume",
    "classify",
    "read_ct",
]

AnyPath = str | PathLike[str]


def classify(
    ct: AnyPath | Volume,
    *rois: Roi | AnyPath,
    model: AnyPath = "default",
    out: AnyPath | None = None,
    overwrite: bool = False,
) -> Case:
    """Outline, measure and score the marked nodules of one CT.

    Args:
        ct: a DICOM folder, a volume file, or what `read_ct` returned.
        rois: points, boxes, masks, and markup or segmentation files.
        model: a bundled model's name, or a model folder.
        out: a folder for the JSON, and for each nodule's mask and picture.
        overwrite: whether files in `out` may be replaced.

    Raises:
        InputError: a file cannot be read, or none of the marks can be used. Otherwise a nodule
            without a result says why in its `status` and `message`.
    """
    marks = named(
        [mark for roi in rois for mark in ([roi] if isinstance(roi, Roi) else read_rois(Path(roi)))]
    )
    if not marks:
        raise InputError("No nodule is marked. Give a point, or a markup or segmentation file.")
    if out is not None and not overwrite:
        require_unused(Path(out), [mark.name for mark in marks])
    classifier = load_classifier(model)
    scan = ct if isinstance(ct, Volume) else read_ct(ct)
    case = Case(classifier.info, tuple(analyse(scan, mark, classifier) for mark in marks))
    if all(finding.outline is None and finding.status is not Status.NO_NODULE for finding in case.findings):
        raise InputError(case.findings[0].message, case.findings[0].status)
    if out is not None:
        write_folder(Path(out), case, scan)
    return case
