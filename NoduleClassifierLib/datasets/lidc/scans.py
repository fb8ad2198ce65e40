"""The CT around LIDC-IDRI's nodules, from the DICOM files of one series."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import CONTEXT_MM, Mask
from NoduleClassifierLib.core.volume import Array, Volume
from NoduleClassifierLib.datasets.lidc.consensus import LidcNodule
from NoduleClassifierLib.datasets.lidc.database import AnnotatedScan
from NoduleClassifierLib.imaging.dicom.images import CtImage, read_ct_image
from NoduleClassifierLib.imaging.dicom.series import DicomSeries

_SAME_Z_MM = 0.01
_SAME_GAP_SHARE = 0.1


class SeriesReader:
    """Decodes only the slices near nodules. So a gap elsewhere, as a few of the scans have, does no harm."""

    def __init__(self, scan: AnnotatedScan, files: Sequence[Path]) -> None:
        # Of two slices at one height, the readers' outlines are taken to be on the first.
        images = (image for image in map(read_ct_image, files) if isinstance(image, CtImage) and image.frames)
        headers = sorted(images, key=lambda image: image.number)
        heights = np.array([header.frames[0].position[2] for header in headers])
        matches = [np.flatnonzero(np.abs(heights - z) < _SAME_Z_MM) for z in scan.slice_z]
        if missing := sum(not len(match) for match in matches):
            raise InputError(
                f"{missing} of its {len(matches)} slices are missing or damaged. Download it again."
            )
        self._slices = [headers[match[0]] for match in matches]
        self._z = scan.slice_z

    def marked(self, nodule: LidcNodule) -> tuple[Volume, Mask]:
        first, last = even_slices_around(nodule, self._z)
        ct = DicomSeries(self._slices[first : last + 1]).whole()
        start = nodule.corner - (first, 0, 0)
        region = tuple(map(slice, start, start + nodule.mask.shape))
        return ct, Mask(Volume(nodule.mask, ct.crop(region).affine), confirmed=True)


def even_slices_around(nodule: LidcNodule, z: Array) -> tuple[int, int]:
    """The first and last slice of its surroundings, as far as they keep its spacing."""
    gaps = np.diff(z)
    bottom, top = nodule.corner[0], nodule.corner[0] + len(nodule.mask) - 1
    near = np.flatnonzero((z >= z[bottom] - CONTEXT_MM) & (z <= z[top] + CONTEXT_MM))
    usual = np.median(gaps[bottom:top] if top > bottom else gaps)
    breaks = np.flatnonzero(np.abs(gaps - usual) > _SAME_GAP_SHARE * usual)
    first = breaks[breaks < bottom].max(initial=near[0] - 1) + 1
    return int(first), int(breaks[breaks >= top].min(initial=near[-1]))
