"""A CT series, ordered and placed by its frames' positions alone, and decoded as far as it is needed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from pydicom.pixels.decoders.base import get_decoder

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.headers import ScanHeaders
from NoduleClassifierLib.core.limits import require_size, require_spacing
from NoduleClassifierLib.core.scan_checks import interleaved_message, projection_message
from NoduleClassifierLib.core.volume import Array, Grid, Volume
from NoduleClassifierLib.imaging.dicom.frames import Frame
from NoduleClassifierLib.imaging.dicom.images import CtImage
from NoduleClassifierLib.imaging.dicom.pixels import read_hu
from NoduleClassifierLib.imaging.dicom.scan_headers import read_headers

_SAME_PLACE_MM = 0.02
_TOLERANCE, _ROUNDING_MM = 0.1, 0.11  # of the spacing; some headers round positions to 0.1 mm
_MOST_REFERENCE_IMAGES = 3


class Slice(NamedTuple):
    image: CtImage
    index_in_image: int

    @property
    def frame(self) -> Frame:
        return self.image.frames[self.index_in_image]


class DicomSeries:
    """A `Scan`. `slices` has one for each of the grid's."""

    def __init__(self, images: Sequence[CtImage]) -> None:
        if fault := next((image.fault for image in images if image.fault), None):
            raise fault
        self.uid, self._planes = images[0].series, dict[Slice, Array]()
        what = f"The series in {images[0].path.parent}"
        if sum(image.is_projection for image in images) > len(images) / 2:
            raise InputError(projection_message(what))
        stack = _parallel([Slice(image, n) for image in images for n in range(len(image.frames))], what)
        stack = self._one_at_each_height(stack)
        if len(stack) < 2:
            raise InputError(f"{what} has only one slice. Give the whole series.")
        acquisitions = [name for name, _ in groupby(layer.image.acquisition for layer in stack)]
        if len(acquisitions) > len(set(acquisitions)) + _MOST_REFERENCE_IMAGES:
            raise InputError(interleaved_message(what))
        origin, step, places, fits = _lattice(np.array([layer.frame.position for layer in stack]))
        places, frame = places - (first := places[fits].min()), stack[0].frame
        self.grid = Grid((round(places[fits].max()) + 1, *frame.shape), frame.affine(step))
        self.grid.affine[:3, 3] = origin + first * step
        require_size(self.grid.shape, what)
        require_spacing(self.grid, what)
        wanted = np.arange(self.grid.shape[0])
        self.slices = [stack[n] for n in np.rint(np.interp(wanted, places, range(len(stack)))).astype(int)]
        beside_strays = np.concatenate([np.floor(places[~fits]), np.ceil(places[~fits])])
        sound = np.setdiff1d(np.rint(places[fits]), beside_strays)
        if _is_thinned(stack, self.grid.spacing[0]):
            raise InputError(
                f"{what} has slices missing throughout: their numbers skip, and they lie much farther apart "
                "than they are thick. Copy or export the whole series again.",
                Status.MISSING_SLICES,
            )
        self.gaps: tuple[int, ...] = tuple(np.setdiff1d(wanted, sound).tolist())

    def crop(self, region: tuple[slice, ...]) -> Volume:
        wanted = self.slices[region[0]]
        self._decode(wanted)
        grid = self.grid.cropped(region)
        voxels = np.empty(grid.shape, np.int16)
        for plane, layer in zip(voxels, wanted, strict=True):
            plane[...] = self._planes[layer][region[1:]]
        return Volume(voxels, grid.affine, headers=self.headers)

    def whole(self) -> "DicomVolume":
        """Each decoded slice gives way to its place in the volume, so that none is held twice."""
        voxels, places = np.empty(self.grid.shape, np.int16), defaultdict(list)
        for k, layer in enumerate(self.slices):
            places[layer.image].append(k)
        for of_image in places.values():
            self._decode(self.slices[k] for k in of_image)
            for k in of_image:
                voxels[k] = self._planes[self.slices[k]]
                self._planes[self.slices[k]] = voxels[k]
        return DicomVolume(voxels, self.grid.affine, self, headers=self.headers)

    def holds(self, ct: Volume) -> bool:
        """Whether the CT, in any axis order, lies where these images do and has their middle one's values."""
        offsets = np.linalg.norm(self.grid.corners()[:, None] - ct.grid.corners(), axis=-1).min(1)
        if offsets.max() > _TOLERANCE * self.grid.spacing.min():
            return False
        if not get_decoder(self.slices[0].image.syntax).is_available:  # Slicer has none for JPEG Lossless
            return True
        depth, rows, columns = self.grid.shape
        middle = self.crop(np.s_[depth // 2 : depth // 2 + 1, 0:rows, 0:columns])
        indices = np.rint(ct.grid.to_index(middle.grid.positions())).astype(int)
        return np.allclose(ct.voxels[tuple(np.moveaxis(indices, -1, 0))], middle.voxels, rtol=0, atol=1)

    @cached_property
    def headers(self) -> ScanHeaders:
        return read_headers(self.slices[len(self.slices) // 2].image.path)

    def _decode(self, slices: Iterable[Slice]) -> None:
        lacking = defaultdict(set)
        for layer in slices:
            if layer not in self._planes:
                lacking[layer.image].add(layer.index_in_image)
        for image, indices in lacking.items():
            self._planes |= {Slice(image, n): plane for n, plane in read_hu(image, sorted(indices)).items()}

    def _one_at_each_height(self, slices: list[Slice]) -> list[Slice]:
        """In order. Copies of a slice count once, whatever their UIDs."""
        heights = np.array([layer.frame.position for layer in slices]) @ slices[0].frame.normal
        kept, last = list[Slice](), -np.inf
        for n in np.argsort(heights, kind="stable"):
            if heights[n] - last > _SAME_PLACE_MM:
                kept.append(slices[n])
                last = heights[n]
            elif not _are_copies(kept[-1], slices[n]):
                raise InputError(
                    f"There are conflicting slices at one position, z = {slices[n].frame.position[2]:g} mm: "
                    f"{kept[-1].image.path} and {slices[n].image.path}. Give a folder with one acquisition."
                )
        return kept


@dataclass(frozen=True, eq=False)
class DicomVolume(Volume):
    series: DicomSeries

    @property
    def gaps(self) -> tuple[int, ...]:
        return self.series.gaps


def _are_copies(first: Slice, other: Slice) -> bool:
    if np.abs(first.frame.position - other.frame.position).max() > _ROUNDING_MM:
        return False
    planes = [read_hu(image, [index])[index] for image, index in (first, other)]
    return np.array_equal(planes[0], planes[1])


def _is_thinned(stack: list[Slice], spacing_mm: float) -> bool:
    """Either sign alone may be a header's quirk."""
    strides = np.abs(np.diff([layer.image.number for layer in stack]))
    return bool(np.median(strides) >= 2 and 0 < stack[0].image.thickness_mm < spacing_mm / 1.9)


def _parallel(slices: list[Slice], what: str) -> list[Slice]:
    """Without the few reference images that some series begin with."""
    steps = np.array([layer.frame.steps.ravel() for layer in slices])
    shape = Counter(layer.frame.shape for layer in slices).most_common(1)[0][0]
    alike = np.abs(steps - np.median(steps, axis=0)).max(1) < 1e-3
    kept = [layer for layer, same in zip(slices, alike, strict=True) if same and layer.frame.shape == shape]
    if len(slices) - len(kept) > min(_MOST_REFERENCE_IMAGES, len(kept) - 1):
        raise InputError(f"{what} has slices of several orientations or sizes. Export one plain series.")
    return kept


def _lattice(positions: Array) -> tuple[Array, Array, Array, Array]:
    """An origin and a step; each position in steps from there; and whether it lies on such a step.

    All positions set the step if they fit one, and else their longest even run does.
    """
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    tolerance = max(_TOLERANCE * usual, min(_ROUNDING_MM, usual / 4))
    even = np.abs(gaps - usual) <= tolerance
    run = max(
        (list(members) for is_even, members in groupby(range(len(gaps)), even.__getitem__) if is_even),
        key=len,
    )
    counts = np.concatenate([[0], np.rint(gaps / gaps[even].mean()).cumsum()])
    for first, last in ((0, -1), (run[0], run[-1] + 1)):
        origin, step = positions[first], (positions[last] - positions[first]) / (counts[last] - counts[first])
        places = (positions - origin) @ step / (step @ step)
        fits = np.linalg.norm(positions - origin - np.rint(places)[:, None] * step, axis=1) <= tolerance
        if fits.all():
            break
    return origin, step, np.where(fits, np.rint(places), places), fits
