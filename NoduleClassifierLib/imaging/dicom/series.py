"""A CT series, ordered and placed by its frames' positions alone, and decoded as far as it is needed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.headers import ImageNumbers, ScanHeaders
from NoduleClassifierLib.core.limits import require_size, require_spacing
from NoduleClassifierLib.core.scan_checks import interleaved_message, projection_message
from NoduleClassifierLib.core.volume import Array, Grid, Scan, Volume
from NoduleClassifierLib.imaging.dicom.frames import Frame
from NoduleClassifierLib.imaging.dicom.images import CtImage
from NoduleClassifierLib.imaging.dicom.lattice import ROUNDING_MM, TOLERANCE, even_run, lattice_of
from NoduleClassifierLib.imaging.dicom.pixels import can_decode, read_hu
from NoduleClassifierLib.imaging.dicom.scan_headers import read_headers

_SAME_PLACE_MM = 0.02
_MOST_OVERLAP = 1 / 3  # of the slices, that two acquisitions may share where they meet
_CLEAR_MM, _FEWEST_IN_A_STRETCH = 15.0, 8
_MOST_REFERENCE_IMAGES, _MOST_CHOICES = 3, 12


class Slice(NamedTuple):
    image: CtImage
    index_in_image: int

    @property
    def frame(self) -> Frame:
        return self.image.frames[self.index_in_image]

    @property
    def number(self) -> int:
        return self.index_in_image + 1 if self.image.count > 1 else self.image.number


class DicomSeries:
    """A `Scan`. `slices` has one for each of the grid's, and `scanned` those that there really are."""

    def __init__(self, images: Sequence[CtImage], only: Sequence[Slice] | None = None) -> None:
        if fault := next((image.fault for image in images if image.fault), None):
            raise fault
        self.uid, self._planes = images[0].series, dict[Slice, Array]()
        self._stretches: dict[int, DicomSeries] = {}
        what = f"The series in {images[0].path.parent}"
        if sum(image.is_projection for image in images) > len(images) / 2:
            raise InputError(projection_message(what))
        stack = _parallel(
            list(only or (Slice(image, n) for image in images for n in range(len(image.frames)))), what
        )
        stack, doubled = _one_at_each_height(stack)
        if len(stack) < 2:
            raise InputError(f"{what} has only one slice. Give the whole series.")
        if len(doubled) > _MOST_OVERLAP * len(stack):
            raise InputError(
                f"{what} has conflicting slices at one position, such as z = "
                f"{doubled[0].frame.position[2]:g} mm. {_choices(images)}"
            )
        switches = [
            after for before, after in pairwise(stack) if before.image.acquisition != after.image.acquisition
        ]
        if len(switches) >= len({image.acquisition for image in images}) + _MOST_REFERENCE_IMAGES:
            if len(switches) > 1.5 * _MOST_OVERLAP * len(stack):
                raise InputError(f"{interleaved_message(what)} {_choices(images)}")
            doubled += switches
        self.scanned = [layer for layer in stack if layer not in doubled]
        origin, step, places, fits = lattice_of(np.array([layer.frame.position for layer in stack]))
        is_doubled = np.array([layer in doubled for layer in stack])
        places, frame = places - (first := places[fits].min()), stack[0].frame
        self.grid = Grid((round(places[fits].max()) + 1, *frame.shape), frame.affine(step))
        self.grid.affine[:3, 3] = origin + first * step
        require_size(self.grid.shape, what)
        require_spacing(self.grid, what)
        wanted = np.arange(self.grid.shape[0])
        self.slices = [stack[n] for n in np.rint(np.interp(wanted, places, range(len(stack)))).astype(int)]
        beside_strays = np.concatenate([np.floor(strays := places[~fits | is_doubled]), np.ceil(strays)])
        sound = np.setdiff1d(np.rint(places[fits]), beside_strays)
        if _is_thinned(stack, self.grid.spacing[0]):
            raise InputError(
                f"{what} has slices missing throughout: their numbers skip, and they lie much farther apart "
                "than they are thick. Copy or export the whole series again.",
                Status.MISSING_SLICES,
            )
        self.gaps: tuple[int, ...] = tuple(np.setdiff1d(wanted, sound).tolist())

    def near(self, positions: ArrayLike) -> "DicomSeries":
        """Where the series changes its spacing, the even stretch that holds these places."""
        if not (self.gaps and np.size(positions)):
            return self
        span = self.grid.region(positions, _CLEAR_MM)[0]
        if not any(span.start <= k < span.stop for k in self.gaps) or len(self.scanned) < 2:
            return self
        corners, normal = (
            np.array([layer.frame.position for layer in self.scanned]),
            self.scanned[0].frame.normal,
        )
        heights, wanted = corners @ normal, np.reshape(positions, (-1, 3)) @ normal
        run = even_run(corners, int(np.searchsorted(heights, wanted[0]).clip(1, len(heights) - 1)) - 1)
        holds = heights[run][0] + _CLEAR_MM <= wanted.min() and wanted.max() <= heights[run][-1] - _CLEAR_MM
        if (
            holds
            and len(layers := self.scanned[run]) >= _FEWEST_IN_A_STRETCH
            and run.start not in self._stretches
        ):
            with suppress(InputError):  # such as for slices that are missing throughout it
                self._stretches[run.start] = DicomSeries([layer.image for layer in layers], layers)
        return self._stretches.get(run.start, self) if holds else self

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
        if offsets.max() > TOLERANCE * self.grid.spacing.min():
            return False
        if not can_decode(self.slices[0].image):  # Slicer has none for JPEG Lossless
            return True
        depth, rows, columns = self.grid.shape
        middle = self.crop(np.s_[depth // 2 : depth // 2 + 1, 0:rows, 0:columns])
        indices = np.rint(ct.grid.to_index(middle.grid.positions())).astype(int)
        return np.allclose(ct.voxels[tuple(np.moveaxis(indices, -1, 0))], middle.voxels, rtol=0, atol=1)

    @cached_property
    def headers(self) -> ScanHeaders:
        headers = read_headers(self.slices[len(self.slices) // 2].image.path)
        layers, normal = self.scanned, self.slices[0].frame.normal
        numbers = tuple(layer.number for layer in layers)
        if len(set(numbers)) < len(numbers):  # an anonymiser has blanked them
            return headers
        heights = tuple(round(float(layer.frame.position @ normal), 3) for layer in layers)
        return replace(headers, image_numbers=ImageNumbers(tuple(normal.tolist()), heights, numbers))

    def _decode(self, slices: Iterable[Slice]) -> None:
        lacking = defaultdict(set)
        for layer in slices:
            if layer not in self._planes:
                lacking[layer.image].add(layer.index_in_image)
        for image, indices in lacking.items():
            self._planes |= {Slice(image, n): plane for n, plane in read_hu(image, sorted(indices)).items()}


@dataclass(frozen=True, eq=False)
class DicomVolume(Volume):
    series: DicomSeries

    @property
    def gaps(self) -> tuple[int, ...]:
        return self.series.gaps

    def near(self, positions: ArrayLike) -> Scan:
        return self if (stretch := self.series.near(positions)) is self.series else stretch


def _one_at_each_height(slices: list[Slice]) -> tuple[list[Slice], list[Slice]]:
    """In order, and those that have another image at their place. Copies count once, whatever their UIDs."""
    heights = np.array([layer.frame.position for layer in slices]) @ slices[0].frame.normal
    kept, doubled, last = list[Slice](), list[Slice](), -np.inf
    for n in np.argsort(heights, kind="stable"):
        if heights[n] - last > _SAME_PLACE_MM:
            kept.append(slices[n])
            last = heights[n]
        elif kept[-1] not in doubled[-1:] and not _are_copies(kept[-1], slices[n]):
            doubled.append(kept[-1])
    return kept, doubled


def _choices(images: Sequence[CtImage]) -> str:
    names = sorted({f"{image.series_number}:{image.acquisition}" for image in images})
    if len(names) < 2:
        return "Give a folder with one acquisition."
    return f"Choose an acquisition with `series`: {' or '.join(names[:_MOST_CHOICES])}."


def _are_copies(first: Slice, other: Slice) -> bool:
    if np.abs(first.frame.position - other.frame.position).max() > ROUNDING_MM:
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
