"""From a CT and one mark to a `Finding`. Slicer, the command line and Python all come through here."""

from collections.abc import Callable
from enum import StrEnum

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.encoding import digest
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.finding import Finding, Fingerprint
from NoduleClassifierLib.core.measurements import measure
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.roi import Mask, Roi, cut_block
from NoduleClassifierLib.core.volume import AIR_HU, Array, Volume
from NoduleClassifierLib.inference.classifier import Classifier
from NoduleClassifierLib.inference.loading import load_segmenter

_HU_RANGE = (-1024, 3071)  # scanners pad with values far below air
_CUT_OFF = "The outline reaches the edge of the scan or of the part searched, so the nodule may be larger."
_WIDEST_GAP_MM = 10.0  # between the parts of one nodule's mask


class Stage(StrEnum):
    OUTLINING = "outlining"
    SCORING = "scoring"


def analyse(
    ct: Volume, roi: Roi, classifier: Classifier, on_stage: Callable[[Stage], None] = lambda stage: None
) -> Finding:
    """`ct` is the whole scan or its `cut_block`. A mark that cannot be used gives a finding that says why."""
    fingerprint = None
    try:
        block = cut_block(ct, roi)
        fingerprint = Fingerprint(digest(block, roi), classifier.info.checksum)
        on_stage(Stage.OUTLINING)
        nodule = outline_nodule(block, roi)
    except InputError as error:
        return Finding(roi.name, error.status, str(error), fingerprint=fingerprint)
    on_stage(Stage.SCORING)
    scores = classifier.score(nodule)
    outline = nodule.outline
    return Finding(
        name=roi.name,
        message=_CUT_OFF if _reaches_edge(outline, block) else "",
        probability=scores.probability,
        class_probabilities=scores.class_probabilities,
        measurements=measure(outline),
        slices=scores.slices,
        outline=outline,
        fingerprint=fingerprint,
    )


def outline_nodule(block: Volume, roi: Roi) -> Nodule:
    """The nodule on axial slices: a mask as it was given, anything else through the segmenter."""
    ct = _in_hu(block).axial()
    mask = _given_mask(roi, ct) if isinstance(roi, Mask) else load_segmenter().outline(ct, roi)
    return Nodule(ct.voxels, mask, ct.affine)


def _reaches_edge(outline: Volume, block: Volume) -> bool:
    indices = block.grid.to_index(outline.grid.to_lps(np.argwhere(outline.voxels)))
    return bool(((indices < 0.5) | (indices > np.array(block.voxels.shape) - 1.5)).any())


def _in_hu(block: Volume) -> Volume:
    hu = np.nan_to_num(block.voxels.astype(np.float32), copy=False, nan=AIR_HU).clip(*_HU_RANGE)
    return Volume(hu, block.affine)


def _given_mask(roi: Mask, ct: Volume) -> Array:
    mask = roi.volume.mask_on(ct.grid)
    tight = mask.trimmed()
    if not tight.voxels.size:
        raise InputError("The mask covers no voxel of the CT. Draw it on this scan.", Status.EMPTY_MASK)
    reach = np.ceil(_WIDEST_GAP_MM / ct.grid.spacing).astype(int) + 1
    _, parts = ndimage.label(ndimage.maximum_filter(tight.voxels, reach), np.ones((3, 3, 3)))
    if parts > 1:
        raise InputError(
            f"The mask has {parts} parts more than {_WIDEST_GAP_MM:.0f} mm apart. "
            "Give each nodule a label or segment of its own."
        )
    return mask.voxels
