"""An outline without the network, for a box in which that finds nothing."""

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.marks import Box
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Volume

_LEAST_CONTRAST_HU = 80.0


def outline_by_threshold(ct: Volume, box: Box) -> Nodule:
    """The bright part nearest the box's centre. If nothing stands out, the ellipsoid that fills the box."""
    box = box.at_least_one_voxel_of(ct.grid)
    region = ct.grid.region(box.corners())
    part = ct.crop(region)
    offsets = (part.grid.positions() - box.center) @ np.transpose(box.axes) / box.size
    distances = np.linalg.norm(offsets, axis=-1)
    inside = distances <= max(0.5, distances.min())
    hu = ndimage.gaussian_filter(part.voxels, (0, 0.7, 0.7), output=np.float32)
    dark, bright = np.percentile(hu[inside], [10, 99])
    if bright - dark >= _LEAST_CONTRAST_HU:
        parts, _ = ndimage.label((hu >= (dark + bright) / 2) & (inside | box.contains(part.grid.positions())))
        inside = parts == parts.flat[np.where(parts > 0, distances, np.inf).argmin()]
    mask = np.zeros(ct.voxels.shape, bool)
    mask[region] = inside
    return Nodule(ct.voxels, mask, ct.affine)
