"""Searching a scan's lungs for places that look like the core of a nodule."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from NoduleClassifierLib.core.volume import AIR_HU, Array, Grid, Position, Volume, as_position
from NoduleClassifierLib.preprocessing.click_cube import resample
from NoduleClassifierLib.preprocessing.lungs import cubic_grid
from NoduleClassifierLib.preprocessing.search_grid import CELL_VOXELS, SearchGrid

_SIDE_STEP = 8  # the network's sides are multiples of it


class Peak(NamedTuple):
    position: Position
    heat: float  # from 0 to 1
    voxel_mm: float  # of the look that found it


@dataclass(frozen=True)
class Finder:
    """`predict` maps a batch of `SearchGrid.channels` to outputs, with ONNX Runtime or with torch."""

    settings: SearchGrid
    predict: Callable[[Array], dict[str, Array]]

    def peaks(
        self, ct: Volume, lungs: Volume, on_progress: Callable[[float], None] = lambda share: None
    ) -> list[Peak]:
        """The hottest first. Both volumes are on axial grids."""
        from_lung_mm = ndimage.distance_transform_edt(~lungs.voxels, lungs.grid.spacing)
        tiles = []
        for voxel_mm, reach_mm in zip(self.settings.voxel_mm, self.settings.beyond_lung_mm, strict=True):
            searched = Volume(from_lung_mm <= reach_mm, lungs.affine)
            tiles += [(tile, searched) for tile in self._tiles(searched.trimmed(), voxel_mm)]
        found = []
        for done, (tile, searched) in enumerate(tiles):
            on_progress(done / len(tiles))
            found += [peak for peak in self._peaks_in(ct, tile, searched) if ct.grid.contains(peak.position)]
        return sorted(found, key=lambda peak: -peak.heat)

    def _tiles(self, searched: Volume, voxel_mm: float) -> Iterator[Grid]:
        """Each with its rim. A tile shrinks to the part of it that is to be searched."""
        rim_mm = self.settings.rim * voxel_mm
        longest_mm = self.settings.tile * voxel_mm - 2 * rim_mm
        cuts = [
            np.linspace(0, n, 1 + math.ceil(n * mm / longest_mm)).astype(int)
            for n, mm in zip(searched.grid.shape, searched.grid.spacing, strict=True)
        ]
        for region in product(*(list(map(slice, ends[:-1], ends[1:])) for ends in cuts)):
            if (part := searched.crop(region).trimmed()).voxels.size:
                corners = part.grid.corners()
                yield cubic_grid(
                    np.array([corners.min(0) - rim_mm, corners.max(0) + rim_mm]), voxel_mm, _SIDE_STEP
                )

    def _peaks_in(self, ct: Volume, tile: Grid, searched: Volume) -> list[Peak]:
        voxel_mm, rim = float(tile.spacing[0]), self.settings.rim // CELL_VOXELS - 1
        logits = self.predict(self.settings.channels(_mirrored_beyond(ct, tile), voxel_mm)[None])["logits"][
            0, 0
        ]
        cells = Grid.axial(logits.shape, tile.spacing * CELL_VOXELS, tile.to_lps([(CELL_VOXELS - 1) / 2] * 3))
        logits = np.where(resample(searched, cells) > 0.5, logits, -np.inf)
        peaks = []
        for index in rim + np.argwhere(
            logits[rim:-rim, rim:-rim, rim:-rim] > special.logit(self.settings.least_heat)
        ):
            around = logits[tuple(slice(n - 1, n + 2) for n in index)]
            if logits[tuple(index)] >= around.max():
                middle = index - 1 + np.array(ndimage.center_of_mass(special.expit(around)))
                peaks.append(
                    Peak(
                        as_position(cells.to_lps(middle).round(2)),
                        float(special.expit(around.max())),
                        voxel_mm,
                    )
                )
        return peaks


def _mirrored_beyond(ct: Volume, tile: Grid) -> Array:
    """As in training. Against air, every vessel that leaves the scan would end like a nodule."""
    ends = np.sort(tile.to_index(ct.grid.to_lps(np.outer([0, 1], np.subtract(ct.grid.shape, 1)))), axis=0)
    first = np.rint(ends[0]).astype(int).clip(0, np.subtract(tile.shape, 1))
    stop = (np.rint(ends[1]).astype(int) + 1).clip(first + 1, tile.shape)
    held = resample(ct, tile.cropped(tuple(map(slice, first, stop))), AIR_HU, mean_of_held=True)
    return np.pad(held, np.transpose([first, tile.shape - stop]), "reflect")
