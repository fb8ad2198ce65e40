"""What the CT's values alone say about an outline, without a network."""

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Volume

_LEAST_BOX_CONTRAST_HU = 80.0
_RING_MM = (1.0, 3.5)
_LEAST_LUNG_IN_RING = 0.25
_LEAST_MASK_CONTRAST_HU, _LEAST_CLICK_CONTRAST_HU = 70.0, 20.0


def brightest_part(hu: Array, distances: Array) -> Array:
    """The bright part nearest to a box's centre, or the ellipsoid that fills the box if nothing stands out.

    `distances` are from that centre, as shares of the box's sides.
    """
    ellipsoid = distances <= max(0.5, distances.min())
    smooth = ndimage.gaussian_filter(hu, (0, 0.7, 0.7), output=np.float32)
    dark, bright = np.percentile(smooth[ellipsoid], [10, 99])
    if bright - dark < _LEAST_BOX_CONTRAST_HU and bright < LUNG_BELOW_HU:
        return ellipsoid
    parts, _ = ndimage.label(smooth >= min((dark + bright) / 2, max(bright - _LEAST_BOX_CONTRAST_HU, dark)))
    return parts == parts.flat[np.where(parts > 0, distances, np.inf).argmin()]


def stands_out(nodule: Nodule) -> bool:
    """Whether the mask borders on lung, and what it covers is denser than that lung."""
    inside, ring = _inside_and_ring(nodule)
    lung = ring[ring < LUNG_BELOW_HU]
    if not ring.size:  # the scan was cropped to the nodule
        return True
    if len(lung) < _LEAST_LUNG_IN_RING * len(ring):
        return False
    return bool(np.median(inside) - np.median(lung) >= _LEAST_MASK_CONTRAST_HU)


def is_plain_lung(nodule: Nodule) -> bool:
    """Whether even its denser part looks like the lung around it. The faintest ground glass does not."""
    inside, ring = _inside_and_ring(nodule)
    lung = ring[ring < LUNG_BELOW_HU]
    return bool(lung.size and np.quantile(inside, 0.8) - np.quantile(lung, 0.8) < _LEAST_CLICK_CONTRAST_HU)


def _inside_and_ring(nodule: Nodule) -> tuple[Array, Array]:
    region = nodule.grid.region(nodule.outline.grid.corners(), _RING_MM[1])
    ct, mask = Volume(nodule.hu, nodule.affine).crop(region), nodule.mask[region]
    inner, outer = (
        ndimage.maximum_filter(mask, (1, *(2 * np.rint(mm / ct.grid.spacing[1:]).astype(int) + 1)))
        for mm in _RING_MM
    )
    return ct.voxels[mask], ct.voxels[outer & ~inner]
