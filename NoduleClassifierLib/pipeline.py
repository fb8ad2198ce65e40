"""From a CT and one mark to a `Finding`. Slicer, the command line and Python all come through here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.block import cut_block, require_slices
from NoduleClassifierLib.core.encoding import digest
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.finding import Comparison, Finding, Fingerprint
from NoduleClassifierLib.core.marks import WIDEST_GAP_MM, Box, Mark, Mask, Point
from NoduleClassifierLib.core.measurements import Measurements, measure, measure_core
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import AIR_HU, Array, Scan, Volume
from NoduleClassifierLib.inference.classifier import Classifier
from NoduleClassifierLib.inference.loading import load_segmenter
from NoduleClassifierLib.inference.slab_segmenter import Segmenter
from NoduleClassifierLib.inference.threshold import outline_by_threshold

SMALLEST_MM, LARGEST_MM, THICKEST_SLICE_MM = 3.0, 70.0, 5.0  # what LIDC-IDRI can teach
_HU_RANGE = (-1024, 3071)  # scanners pad with values far below air
_CUT_OFF = "The outline reaches the edge of the scan or of the part searched, so the nodule may be larger."
_BY_THRESHOLD = (
    "The segmenter found no nodule in the box, so a threshold drew this outline and no probability is given. "
    "Check the outline, or draw it as a segment."
)


class Stage(StrEnum):
    OUTLINING = "outlining"
    SCORING = "scoring"


def analyse(
    ct: Scan,
    mark: Mark,
    classifier: Classifier,
    on_stage: Callable[[Stage], None] = lambda stage: None,
    segmenter: Segmenter | None = None,
) -> Finding:
    """`ct` is the whole scan or its `cut_block`. A mark that cannot be used gives a finding that says why."""
    fingerprint = None
    try:
        block = cut_block(ct, mark)
        fingerprint = Fingerprint(digest(block, mark), classifier.info.checksum)
        on_stage(Stage.OUTLINING)
        nodule = _outline(ct, block, mark, segmenter)
    except InputError as error:
        refusal = Finding(mark.name, error.status, str(error), fingerprint=fingerprint)
        if fingerprint and isinstance(mark, Box) and error.status is Status.NO_NODULE:
            nodule = outline_by_threshold(_axial_hu(block), mark)
            return _measured(replace(refusal, message=_BY_THRESHOLD), nodule, block)
        return refusal
    finding = Finding(mark.name, outline_given=isinstance(mark, Mask), fingerprint=fingerprint)
    finding = _measured(finding, nodule, block)
    size = finding.measurements
    assert size
    if reason := _why_no_model_applies(size, block):
        return replace(finding, status=Status.OUT_OF_RANGE, message=f"No probability is given: {reason}.")
    on_stage(Stage.SCORING)
    return classifier.score(nodule, replace(finding, message=_CUT_OFF if size.lower_bound else ""))


def compare(ct: Scan, finding: Finding, classifiers: Sequence[Classifier]) -> Finding:
    """The finding, with what other models say of its outline."""
    if finding.probability is None or finding.outline is None or not classifiers:
        return finding
    mask = Mask(finding.outline)
    block = _axial_hu(cut_block(ct, mask))
    nodule = Nodule(block.voxels, mask.volume.mask_on(block.grid).voxels, block.affine)
    comparisons = []
    for classifier in classifiers:
        probability = classifier.score(nodule, finding).probability
        assert probability is not None
        comparisons.append(Comparison(classifier.info, probability))
    return replace(finding, comparisons=tuple(comparisons))


def outline_nodule(ct: Scan, mark: Mark) -> Nodule:
    """The nodule on axial slices: a mask as it was given, anything else through the segmenter."""
    return _outline(ct, cut_block(ct, mark), mark)


def _outline(ct: Scan, block: Volume, mark: Mark, segmenter: Segmenter | None = None) -> Nodule:
    axial = _axial_hu(block)
    if isinstance(mark, Mask):
        nodule = Nodule(axial.voxels, _given_mask(mark, axial), axial.affine)
    else:
        require_slices(ct, mark.position if isinstance(mark, Point) else mark.corners())
        nodule = (segmenter or load_segmenter()).outline(axial, mark)
    require_slices(ct, nodule.outline.grid.corners())
    return nodule


def _measured(finding: Finding, nodule: Nodule, block: Volume) -> Finding:
    size = replace(measure(nodule), lower_bound=_reaches_edge(nodule.outline, block))
    return replace(finding, measurements=size, dense_part_mm=measure_core(nodule), outline=nodule.outline)


def _why_no_model_applies(size: Measurements, block: Volume) -> str:
    """Values are compared as they are shown."""
    thickness, length = round(block.grid.spacing.max(), 1), round(size.long_axis_mm, 1)
    if thickness > THICKEST_SLICE_MM:
        return f"the slices are {thickness} mm apart, and the models apply up to {THICKEST_SLICE_MM:.0f} mm"
    if length > LARGEST_MM:
        return f"this is a mass of {length} mm, and the models apply up to {LARGEST_MM:.0f} mm"
    if length < SMALLEST_MM:
        return f"the nodule measures {length} mm, and the models apply from {SMALLEST_MM:.0f} mm"
    return ""


def _reaches_edge(outline: Volume, block: Volume) -> bool:
    indices = block.grid.to_index(outline.grid.to_lps(np.argwhere(outline.voxels)))
    return bool(((indices < 0.5) | (indices > np.array(block.voxels.shape) - 1.5)).any())


def _axial_hu(block: Volume) -> Volume:
    hu = block.voxels if block.voxels.dtype == np.int16 else block.voxels.astype(np.float32)
    hu = np.nan_to_num(hu.clip(*_HU_RANGE), copy=False, nan=AIR_HU)
    return Volume(hu, block.affine).axial()


def _given_mask(mark: Mask, ct: Volume) -> Array:
    mask = mark.volume.mask_on(ct.grid)
    tight = mask.trimmed()
    if not tight.voxels.size:
        raise InputError("The mask covers no voxel of the CT. Draw it on this scan.", Status.EMPTY_MASK)
    reach = np.ceil(WIDEST_GAP_MM / ct.grid.spacing).astype(int) + 1
    _, parts = ndimage.label(ndimage.maximum_filter(tight.voxels, reach), np.ones((3, 3, 3)))
    if parts > 1:
        raise InputError(
            f"The mask has {parts} parts more than {WIDEST_GAP_MM:.0f} mm apart. "
            "Give each nodule a label or segment of its own."
        )
    return mask.voxels
