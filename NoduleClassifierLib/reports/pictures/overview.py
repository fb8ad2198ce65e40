"""The whole scan from the front, like a radiograph, on which a report shows where each nodule lies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from NoduleClassifierLib.core.block import axial_hu
from NoduleClassifierLib.core.volume import Position, Scan, Volume
from NoduleClassifierLib.preprocessing.squares import window
from NoduleClassifierLib.reports.pictures.key_images import as_png

_STEPS_MM = np.array([4.0, 2.0, 2.0])  # few slices are decoded for it
_SHOWN_HU = (-1000, 300)


@dataclass(frozen=True)
class Overview:
    """Lengths are in millimetres, with the patient's right on the left and the head at the top."""

    png: str  # in Base64
    left: float
    top: float
    width: float
    height: float

    @classmethod
    def of(cls, ct: Scan) -> Self:
        steps = (_STEPS_MM / ct.grid.spacing).round().clip(1).astype(int)
        depth, rows, columns = ct.grid.shape
        planes = (ct.crop(np.s_[k : k + 1, 0:rows, 0:columns]).voxels[0] for k in range(0, depth, steps[0]))
        voxels = np.stack([plane[:: steps[1], :: steps[2]] for plane in planes])
        coarse = axial_hu(Volume(voxels, ct.grid.affine @ np.diag([*steps, 1])))
        picture, corners = coarse.voxels.clip(*_SHOWN_HU).mean(1)[::-1], coarse.grid.corners()
        darkest, brightest = np.percentile(picture, [8, 99.5])
        width, _, height = np.ptp(corners, axis=0)
        return cls(
            as_png(window(picture, (darkest, brightest + 1))),
            corners[:, 0].min(),
            corners[:, 2].max(),
            width,
            height,
        )

    def place_of(self, position: Position) -> tuple[float, float]:
        return round(position[0] - self.left, 1), round(self.top - position[2], 1)
