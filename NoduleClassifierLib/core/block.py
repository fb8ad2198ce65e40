"""The block: the part of a CT that one mark needs, checked and ready for the models."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from NoduleClassifierLib.core import scan_checks
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.headers import ImageNumbers
from NoduleClassifierLib.core.limits import MAX_MARK_MM, require_spacing
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.sides import side_of
from NoduleClassifierLib.core.volume import AIR_HU, Scan, Volume

_CLEAR_OF_GAPS_MM = 10.0
HU_RANGE = (-1024, 3071)  # scanners pad with values far below air


class WiderBlockNeeded(Exception):
    """The lesion may go on beyond its block, and the scan has more to show."""


@dataclass(frozen=True, eq=False)
class Block:
    ct: Volume
    digest: str  # of its voxels and of its mark
    gaps: tuple[int, ...]  # as `Scan.gaps`
    slice_thickness_mm: float
    has_bare_geometry: bool
    can_widen: bool
    side: str | None  # of the patient, where the mark lies
    image_numbers: ImageNumbers | None

    def axial_hu(self) -> Volume:
        return axial_hu(self.ct)

    def require_slices(self, positions: ArrayLike) -> None:
        """Refuse a place that lies in or beside a gap of the scan, or a slice that is partly blank."""
        region = self.ct.grid.region(positions, _CLEAR_OF_GAPS_MM)
        if gaps := [k for k in self.gaps if region[0].start <= k < region[0].stop]:
            raise _missing(
                "Slices are conflicting, missing or unevenly spaced", self.ct.grid.to_lps([gaps[0], 0, 0])[2]
            )
        near = self.ct.crop(region).upright()
        blank = scan_checks.blank_slices(near)
        sound = np.setdiff1d(np.arange(len(near.voxels)), blank)
        if blank.size and sound.size and (between := blank[(blank > sound[0]) & (blank < sound[-1])]).size:
            raise _missing("A slice is blank, or filled with zeros,", near.grid.to_lps([between[0], 0, 0])[2])

    def ends_at(self, outline: Volume) -> bool:
        """Whether the outline touches the block's edge, or slices that only pad the scan."""
        indices = self.ct.grid.to_index(outline.grid.to_lps(np.argwhere(outline.voxels)))
        if ((indices < 0.5) | (indices > np.array(self.ct.voxels.shape) - 1.5)).any():
            return True
        around = self.ct.crop(self.ct.grid.region(outline.grid.corners())).upright()
        return bool(scan_checks.blank_slices(around).size)


def axial_hu(ct: Volume) -> Volume:
    """On a `Grid.axial`, without padding values and NaN."""
    hu = ct.voxels if ct.voxels.dtype == np.int16 else ct.voxels.astype(np.float32)
    return Volume(np.nan_to_num(hu.clip(*HU_RANGE), copy=False, nan=AIR_HU), ct.affine).axial()


def hu_around(ct: Scan, positions: ArrayLike, margin_mm: float) -> Volume:
    return axial_hu(ct.crop(ct.grid.region(positions, margin_mm)))


def slice_thickness_mm(ct: Scan) -> float:
    """The larger of the thickness and the spacing."""
    return max(float(ct.grid.spacing.max()), (ct.headers and ct.headers.slice_thickness_mm) or 0)


def cut_block(ct: Scan, mark: Mark) -> Block:
    require_spacing(ct.grid, "The CT")
    if ct.headers and ct.headers.is_projection:
        raise InputError(scan_checks.projection_message("This scan"))
    region = mark.region(ct.grid)
    part = ct.crop(region)
    if not scan_checks.shows_lung(part.voxels):
        scan_checks.require_lung_somewhere(ct, part.voxels)
        raise mark.nothing_there()
    scan_checks.require_own_geometry(ct.grid, part.voxels)
    scan_checks.require_no_projection(part)
    scan_checks.require_one_acquisition(part)
    return Block(
        Volume(part.voxels, part.affine),
        digest(part, mark),
        tuple(k - region[0].start for k in ct.gaps),
        slice_thickness_mm(ct),
        ct.grid.is_that_of_a_bare_array,
        can_widen=part.voxels.shape != ct.grid.shape,
        side=side_of(ct, mark.place()),
        image_numbers=ct.headers.image_numbers if ct.headers else None,
    )


def widen(block: Block, ct: Scan, mark: Mark) -> Block:
    """One that holds the largest lesion, wherever in it the mark lies. It keeps its digest."""
    region = ct.grid.region(mark.anchors(), MAX_MARK_MM)
    part = ct.crop(region)
    gaps = tuple(k - region[0].start for k in ct.gaps)
    return replace(block, ct=Volume(part.voxels, part.affine), gaps=gaps, can_widen=False)


def digest(ct: Volume, mark: Mark) -> str:
    """Changes with the voxels and, beyond a micrometre, with the geometry. Names do not count."""
    masks, numbers = mark.digest_parts()
    checksum = hashlib.sha256()
    for volume in (ct, *masks):
        checksum.update(np.ascontiguousarray(volume.voxels).reshape(-1).data)
    for values in (*(np.append(volume.affine, volume.voxels.shape) for volume in (ct, *masks)), *numbers):
        checksum.update(np.rint(values * 1000).astype("<i8").tobytes())
    return checksum.hexdigest()[:32]


def _missing(problem: str, z_mm: float) -> InputError:
    return InputError(
        f"{problem} at z = {z_mm:g} mm, through or beside the nodule. Copy or export the whole series again.",
        Status.MISSING_SLICES,
    )
