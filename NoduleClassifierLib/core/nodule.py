"""An outlined nodule with its surroundings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from NoduleClassifierLib.core.errors import Status
from NoduleClassifierLib.core.volume import Array, Grid, Volume


@dataclass(frozen=True)
class Doubt:
    """Why an outline may not be a nodule's. It is measured, and gets no probability."""

    status: Status
    message: str


@dataclass(frozen=True, eq=False)
class Nodule:
    """HU and a non-empty boolean mask, on one `Grid.axial`."""

    hu: Array
    mask: Array
    affine: Array
    other_masks: tuple[Array, ...] = ()  # where the segmenter drew the outline, other plausible ones
    doubt: Doubt | None = None
    nodule_chance: float = 1.0  # that this is a nodule, and no vessel or wall, where a segmenter says
    is_cut_off: bool = False  # the nodule goes on beyond its outline
    remarks: tuple[str, ...] = ()  # sentences about the outline, for the reader

    @classmethod
    def outlined_in(cls, axial: Volume, outline: Volume) -> "Nodule":
        return cls(axial.voxels, outline.mask_on(axial.grid).voxels, axial.affine)

    def cropped(self, margin_mm: float) -> "Nodule":
        region = self.grid.region(self.outline.grid.corners(), margin_mm)
        return replace(
            self,
            hu=self.hu[region],
            mask=self.mask[region],
            affine=self.grid.cropped(region).affine,
            other_masks=tuple(mask[region] for mask in self.other_masks),
        )

    @property
    def grid(self) -> Grid:
        return Grid(self.hu.shape, self.affine)

    @cached_property
    def slice_indices(self) -> Array:
        """The slices that hold part of the nodule, from the feet up."""
        return np.flatnonzero(self.mask.any(axis=(1, 2)))

    @cached_property
    def slice_areas(self) -> Array:
        """In pixels, for each of `slice_indices`."""
        return np.count_nonzero(self.mask[self.slice_indices], axis=(1, 2))

    @cached_property
    def outline(self) -> Volume:
        return Volume(self.mask, self.affine).trimmed()
