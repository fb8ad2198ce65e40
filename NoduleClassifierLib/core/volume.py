"""Voxels placed in the patient's space."""

from dataclasses import dataclass, field
from itertools import permutations, product
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from NoduleClassifierLib.core.headers import ScanHeaders

Array = NDArray[Any]
Position = tuple[float, float, float]  # x, y and z in LPS millimetres

AIR_HU = -1000.0
LUNG_BELOW_HU = -400.0
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back
_SWAP_FIRST_AND_THIRD = [2, 1, 0, 3]
_OBLIQUE_SINE = 1e-3  # below this, an axis strays under 0.1 mm across a nodule's block


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice of voxel centres. `affine` maps (slice, row, column, 1) to LPS millimetres."""

    shape: tuple[int, ...]
    affine: Array

    @classmethod
    def axial(cls, shape: tuple[int, ...], spacing: ArrayLike, origin: ArrayLike) -> Self:
        """Slices run towards the head, rows to the back and columns to the left."""
        affine = np.eye(4)
        affine[:3, :3] = np.diag(np.asarray(spacing))[::-1]
        affine[:3, 3] = origin
        return cls(shape, affine)

    @property
    def ijk_to_lps(self) -> Array:
        return self.affine[:, _SWAP_FIRST_AND_THIRD]

    @property
    def spacing(self) -> Array:
        """Millimetres between slices, rows and columns."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def is_sheared(self) -> bool:
        """As a tilted gantry's scan is."""
        products = self.affine[:3, :3].T @ self.affine[:3, :3]
        return bool(
            (np.abs(np.triu(products, 1)) > _OBLIQUE_SINE * np.outer(self.spacing, self.spacing)).any()
        )

    @property
    def is_that_of_a_bare_array(self) -> bool:
        """1 mm voxels from the origin on, which an array gets when it is saved without its geometry."""
        steps = np.abs(self.affine[:3])
        return bool(np.isin(steps, (0, 1)).all() and steps[:, :3].sum() == 3 and not steps[:, 3].any())

    def to_lps(self, indices: ArrayLike) -> Array:
        return np.asarray(indices) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, positions: ArrayLike) -> Array:
        return (np.asarray(positions) - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def affine_from(self, index: ArrayLike) -> Array:
        """That of the same lattice, counted from another voxel."""
        affine = self.affine.astype(float)
        affine[:3, 3] = self.to_lps(index)
        return affine

    def cropped(self, region: tuple[slice, ...]) -> "Grid":
        shape = tuple(len(range(n)[span]) for n, span in zip(self.shape, region, strict=True))
        return Grid(shape, self.affine_from([axis.start for axis in region]))

    def contains(self, position: ArrayLike) -> bool:
        index = self.to_index(position)
        return bool(np.all((index >= -0.5) & (index <= np.array(self.shape) - 0.5)))

    def positions(self) -> Array:
        """Every voxel's centre in LPS, as [slice, row, column, x/y/z]."""
        return self.to_lps(np.moveaxis(np.indices(self.shape), 0, -1))

    def corners(self) -> Array:
        """The eight outer corners in LPS."""
        return self.to_lps(list(product(*((-0.5, n - 0.5) for n in self.shape))))

    def region(self, positions: ArrayLike, margin_mm: float = 0.0) -> tuple[slice, ...]:
        """The voxels that cover the positions and a margin, as far as the grid reaches."""
        indices = np.atleast_2d(self.to_index(positions))
        margin = margin_mm / self.spacing
        # Rounding keeps a position on a voxel's centre from gaining a slice by floating-point noise.
        start = np.clip(np.floor((indices.min(0) - margin).round(3)), 0, self.shape).astype(int)
        stop = np.clip(np.ceil((indices.max(0) + margin).round(3)) + 1, 0, self.shape).astype(int)
        return tuple(map(slice, start, stop))


class Scan(Protocol):
    """A CT whose voxels may stay on disk until a part of it is asked for."""

    @property
    def grid(self) -> Grid: ...

    @property
    def gaps(self) -> tuple[int, ...]:
        """The slices that were not scanned, or whose files are absent. A neighbour stands in for each."""

    @property
    def headers(self) -> ScanHeaders | None:
        """None unless it came from DICOM."""

    def near(self, positions: ArrayLike) -> "Scan":
        """Itself, or the evenly spaced part of it that holds these places."""

    def crop(self, region: tuple[slice, ...]) -> "Volume": ...

    def whole(self) -> "Volume": ...


@dataclass(frozen=True, eq=False)
class Volume:
    """A CT in HU, or a mask. `voxels` is indexed [slice, row, column]; see `Grid` for `affine`.

    >>> ct = read_ct("ct-folder")
    >>> Volume(ct.voxels > 200, ct.affine)  # a mask of the bones
    """

    voxels: Array
    affine: Array
    headers: ScanHeaders | None = field(default=None, kw_only=True)

    @classmethod
    def from_ijk(cls, voxels: Array, ijk_to_lps: Array) -> Self:
        """From ITK's and Slicer's matrix, which takes (column, row, slice, 1)."""
        return cls(voxels, ijk_to_lps[:, _SWAP_FIRST_AND_THIRD])

    @property
    def grid(self) -> Grid:
        return Grid(self.voxels.shape, self.affine)

    @property
    def gaps(self) -> tuple[int, ...]:
        return ()

    def near(self, positions: ArrayLike) -> Scan:
        return self

    def crop(self, region: tuple[slice, ...]) -> "Volume":
        return Volume(self.voxels[region], self.grid.cropped(region).affine, headers=self.headers)

    def whole(self) -> "Volume":
        return self

    def trimmed(self) -> "Volume":
        """The smallest crop that holds every non-zero voxel. It has no voxels if there is none."""
        used = [np.flatnonzero(self.voxels.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        return self.crop(tuple(slice(u[0], u[-1] + 1) if u.size else slice(0, 0) for u in used))

    def padded(self, widths: tuple[int, ...]) -> "Volume":
        """With zeros added on both sides of each axis."""
        affine = self.grid.affine_from(np.negative(widths))
        return Volume(np.pad(self.voxels, [(width, width) for width in widths]), affine)

    def resampled(self, grid: Grid, fill: float = 0.0) -> "Volume":
        """Linear interpolation on another grid, with `fill` beyond this one."""
        from scipy import ndimage  # not at import: Slicer's own process seldom needs it

        voxels = ndimage.affine_transform(
            self.voxels.astype(np.float32, copy=False),
            np.linalg.inv(self.affine) @ grid.affine,
            output_shape=grid.shape,
            order=1,
            mode="grid-constant",
            cval=fill,
        )
        return Volume(voxels, grid.affine)

    def mask_on(self, grid: Grid) -> "Volume":
        """This mask on another grid, where it keeps its volume."""
        result, (region, part) = np.zeros(grid.shape, bool), self.mask_within(grid)
        result[region] = part
        return Volume(result, grid.affine)

    def mask_within(self, grid: Grid) -> tuple[tuple[slice, ...], Array]:
        """The region of `mask_on` around this mask, and its voxels."""
        region = grid.region(self.grid.corners())
        around = grid.cropped(region)
        part = np.zeros(around.shape, bool)
        if part.size and self.voxels.any():
            shares, mm3 = self._shares_on(around), self._voxels_within(grid) * self.grid.voxel_mm3
            if count := min(max(round(mm3 / grid.voxel_mm3), 1), int((shares > 0).sum())):
                part.flat[np.argpartition(shares, -count, None)[-count:]] = True
        return region, part

    def _shares_on(self, grid: Grid) -> Array:
        """How much of each voxel this mask fills. Among equals, those nearer its middle get a little more."""
        from scipy import ndimage

        coarser = np.linalg.norm(np.linalg.solve(self.affine[:3, :3], grid.affine[:3, :3]), axis=1)
        deviations = np.sqrt((coarser.round(2) ** 2 - 1).clip(0) / 12)
        mask = self.padded(tuple(np.ceil(3 * deviations).astype(int).tolist()))
        smooth = ndimage.gaussian_filter(mask.voxels.astype(np.float32), deviations, mode="constant")
        shares = Volume(smooth, mask.affine).resampled(grid).voxels.round(3)
        return shares + (shares > 0) * ndimage.gaussian_filter(shares, 1, mode="constant") / 2000

    def _voxels_within(self, grid: Grid) -> int:
        if grid.contains(self.grid.corners()):
            return int(np.count_nonzero(self.voxels))
        indices = grid.to_index(self.grid.to_lps(np.argwhere(self.voxels)))
        return int(((indices >= -0.5) & (indices <= np.array(grid.shape) - 0.5)).all(1).sum())

    def axial(self) -> "Volume":
        """This CT on a `Grid.axial`. Only a tilted or oblique one is interpolated."""
        upright = self.upright()
        grid = upright.grid
        tilt = grid.affine[:3, :3][::-1] / grid.spacing - np.eye(3)
        if np.abs(tilt).max() < _OBLIQUE_SINE:
            return upright
        # The grids share their middle voxel, so a scan that is only turned within its slices keeps them.
        middle = grid.to_lps(np.array(grid.shape) // 2)
        reach = np.floor(np.abs(grid.corners() - middle).max(0) / grid.spacing[::-1]).astype(int)
        shape = tuple((2 * reach[::-1] + 1).tolist())
        return upright.resampled(Grid.axial(shape, grid.spacing, middle - reach * grid.spacing[::-1]), AIR_HU)

    def upright(self) -> "Volume":
        """The same voxels, with axes swapped and flipped to come closest to a `Grid.axial`."""
        alignment = np.abs(self.affine[:3, :3][::-1] / self.grid.spacing)
        order = max(permutations(range(3)), key=lambda axes: alignment[(0, 1, 2), axes].sum())
        voxels, affine = self.voxels.transpose(order), self.affine[:, [*order, 3]]
        for axis in range(3):
            if affine[2 - axis, axis] < 0:
                voxels = np.flip(voxels, axis)
                affine[:3, 3] += affine[:3, axis] * (voxels.shape[axis] - 1)
                affine[:3, axis] *= -1
        return Volume(voxels, affine)


def as_position(values: object) -> Position:
    x, y, z = np.asarray(values, dtype=float).tolist()
    return x, y, z
