"""From a CT and one mark to a `Finding`. Slicer, the command line and Python all come through here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np

from NoduleClassifierLib.core.block import Block, WiderBlockNeeded, cut_block, widen
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.finding import Comparison, Finding, Fingerprint
from NoduleClassifierLib.core.marks import CONTEXT_MM, Mark, Mask, Segmenter, free_name
from NoduleClassifierLib.core.measurements import MASS_ABOVE_MM, Measurements, measure, measure_core
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.scan_marks import Suggestion, unmarked
from NoduleClassifierLib.core.volume import Scan, as_position
from NoduleClassifierLib.inference.loading import Models
from NoduleClassifierLib.inference.model_card import Limits

_CUT_OFF = "The outline reaches the edge of the scan or of the part searched, so the nodule may be larger."
_MASS = f"At over {MASS_ABOVE_MM:.0f} mm this is a mass."
_BARE_GEOMETRY = (
    "The scan has 1 mm voxels and its origin at 0. If it has lost its geometry, all sizes are wrong."
)


class Stage(StrEnum):
    OUTLINING = "outlining"
    SCORING = "scoring"


def analyse(ct: Scan, mark: Mark, models: Models) -> Finding:
    """A mark that cannot be used gives a finding that says why."""
    ct = ct.near(mark.place() or ())
    try:
        block = cut_block(ct, mark)
    except InputError as error:
        return Finding.refused(mark.name, error)
    try:
        return analyse_block(block, mark, models)
    except WiderBlockNeeded:
        return analyse_block(widen(block, ct, mark), mark, models)


def analyse_block(
    block: Block, mark: Mark, models: Models, on_stage: Callable[[Stage], None] = lambda stage: None
) -> Finding:
    """For a caller that has only the block, as Slicer's worker does. It may raise `WiderBlockNeeded`."""
    finding = Finding(
        mark.name, outline_given=mark.is_outline, fingerprint=Fingerprint(block.digest, models.info.checksum)
    )
    on_stage(Stage.OUTLINING)
    try:
        nodule = _outline(block, mark, models.segmenter).cropped(CONTEXT_MM)
    except InputError as error:
        return replace(finding, status=error.status, message=str(error))
    at_edge = block.ends_at(nodule.outline)
    size = replace(measure(nodule), lower_bound=at_edge or nodule.is_cut_off)
    center = nodule.outline.grid.to_lps(np.argwhere(nodule.outline.voxels).mean(0))
    finding = replace(
        finding,
        measurements=size,
        dense_part_mm=measure_core(nodule),
        outline=nodule.outline,
        position=as_position(center.round(2)),
        side=block.side,
        image_number=block.image_numbers.at(np.mean(size.axes[0], axis=0).tolist())
        if block.image_numbers
        else None,
    )
    if nodule.doubt:
        finding = replace(finding, status=nodule.doubt.status, message=nodule.doubt.message)
    elif reason := _why_no_model_applies(size, block, models.classifier.card.limits):
        finding = replace(finding, status=Status.OUT_OF_RANGE, message=f"No probability is given: {reason}.")
    else:
        on_stage(Stage.SCORING)
        finding = models.classifier.score(nodule, finding)
    cautions = {
        _MASS: size.is_mass and not nodule.doubt,
        _CUT_OFF: at_edge,
        _BARE_GEOMETRY: block.has_bare_geometry,
    }
    for remark in (*nodule.remarks, *(text for text, applies in cautions.items() if applies)):
        finding = finding.with_remark(remark)
    return finding


def analyse_suggestions(
    ct: Scan, suggestions: Sequence[Suggestion], marked: Sequence[Finding], models: Models
) -> list[Finding]:
    """Those that are not marked already."""
    findings = list(marked)
    for suggestion in unmarked(suggestions, marked):
        mark = suggestion.mark(free_name("Suggestion", [finding.name for finding in findings]))
        findings.append(replace(analyse(ct, mark, models), finder_score=suggestion.score))
    return findings[len(marked) :]


def compare(ct: Scan, finding: Finding, others: Sequence[Models]) -> Finding:
    """The finding, with what other models say of its outline."""
    if finding.probability is None or finding.outline is None or not others:
        return finding
    return compare_in_block(cut_block(ct.near(finding.center or ()), Mask(finding.outline)), finding, others)


def compare_in_block(block: Block, finding: Finding, others: Sequence[Models]) -> Finding:
    assert finding.outline and finding.measurements
    nodule = Nodule.outlined_in(block.axial_hu(), finding.outline)
    comparisons = []
    for models in others:
        applies = not _why_no_model_applies(finding.measurements, block, models.classifier.card.limits)
        probability = models.classifier.score(nodule, finding).probability if applies else None
        comparisons.append(Comparison(models.info, probability))
    return replace(finding, comparisons=tuple(comparisons))


def outline_nodule(ct: Scan, mark: Mark, segmenter: Segmenter) -> Nodule:
    """For training: the nodule on axial slices, with all that a model may want to see around it."""
    ct = ct.near(mark.place() or ())
    block = cut_block(ct, mark)
    try:
        nodule = _outline(block, mark, segmenter)
        if (
            block.can_widen
            and max(nodule.outline.grid.spacing * nodule.outline.grid.shape) > 2 * MASS_ABOVE_MM
        ):
            raise WiderBlockNeeded
    except WiderBlockNeeded:
        nodule = _outline(widen(block, ct, mark), mark, segmenter)
    if nodule.doubt:
        raise InputError(nodule.doubt.message, nodule.doubt.status)
    return nodule


def _outline(block: Block, mark: Mark, segmenter: Segmenter) -> Nodule:
    block.require_slices(mark.anchors())
    ct = block.axial_hu()
    if block.can_widen and mark.may_lie_in_a_mass(ct):
        raise WiderBlockNeeded
    nodule = mark.outline(ct, segmenter)
    if block.can_widen and mark.is_too_far_from_the_end_of(nodule):
        raise WiderBlockNeeded
    block.require_slices(nodule.outline.grid.corners())
    return nodule


def _why_no_model_applies(size: Measurements, block: Block, limits: Limits) -> str:
    """Values are compared as they are shown."""
    thickness, length = round(block.slice_thickness_mm, 1), round(size.long_axis_mm, 1)
    if thickness > limits.thickest_slice_mm:
        return (
            f"the slices are {thickness} mm thick or apart, "
            f"and the model applies up to {limits.thickest_slice_mm:g} mm"
        )
    if length > limits.largest_mm:
        return f"the lesion is {length} mm long, and the model applies up to {limits.largest_mm:g} mm"
    if length < limits.smallest_mm:
        return f"the nodule measures {length} mm, and the model applies from {limits.smallest_mm:g} mm"
    return ""
