"""What the finder sees: the lungs in cubic voxels, once finely and once coarsely for large lesions."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from NoduleClassifierLib.core.volume import Array

CELL_VOXELS = 2  # along the side of a cell of the network's answer


@dataclass(frozen=True)
class SearchGrid:
    kind: ClassVar[str] = "search"
    size: int = 64  # the side of a training example, which joins eight crops
    voxel_mm: tuple[float, ...] = (1.0, 3.0)
    beyond_lung_mm: tuple[float, ...] = (10.0, 28.0)  # how far each looks into the wall and the hila
    tile: int = 160  # the longest side of what the network is given at once, with
    rim: int = 8  # these voxels on each side, whose answers are not used
    thickest_slice_mm: float = 5.0
    least_heat: float = 0.05  # of a place that is worth the segmenter's second opinion
    usual_mm: float = 6.0  # a larger suggestion's score is raised, up to
    surely_large_mm: float = 12.0  # this size; more would lift the heart and the liver
    min_score: float = 0.71  # from which a suggestion is shown by default

    def channels(self, hu: Array, voxel_mm: float) -> Array:
        """[HU/zoom, slice, row, column]"""
        return np.stack([hu, np.full_like(hu, np.log(voxel_mm))])
