"""What the DICOM files of a volume in the scene say about it."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.headers import ImageNumbers, ScanHeaders


def stored_files(ct: Any) -> list[str]:
    """Those of a series that was loaded without the DICOM database."""
    storage = ct.GetStorageNode()
    count = storage.GetNumberOfFileNames() if storage else 0
    return [storage.GetFullNameFromNthFileName(n) for n in range(count)]


def headers_of(ct: Any) -> ScanHeaders | None:
    """A scene that was saved and opened again knows only how the CT is filed."""
    instances, storage = (ct.GetAttribute("DICOM.instanceUIDs") or "").split(), ct.GetStorageNode()
    count = len(instances) or (storage.GetNumberOfFileNames() if storage else 0)
    if instances or count > 1:
        files = tuple(
            slicer.dicomDatabase.fileForInstance(instances[n])
            if instances
            else storage.GetFullNameFromNthFileName(n)
            for n in (0, count // 2, count - 1)
        )
        if headers := _headers_in(files, count, storage.GetMTime() if storage else 0):
            # A transform moves the slices away from where their headers put them.
            return replace(headers, image_numbers=None) if ct.GetParentTransformNode() else headers
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    if (item := tree.GetItemByDataNode(ct)) and (patient := tree.GetItemAncestorAtLevel(item, "Patient")):
        return ScanHeaders(
            patient_id=tree.GetItemAttribute(patient, "DICOM.PatientID") or tree.GetItemName(patient)
        )
    return None


@lru_cache(maxsize=64)
def _headers_in(files: tuple[str, ...], count: int, loaded_at: int) -> ScanHeaders | None:
    """From the first, middle and last file. Once a loading, since a path may later hold another disc."""
    from NoduleClassifierLib.imaging.dicom.images import CtImage, read_ct_image  # pydicom is slow to import
    from NoduleClassifierLib.imaging.dicom.scan_headers import read_headers

    with suppress(InputError, OSError):
        images = [
            image
            for file in files
            if isinstance(image := read_ct_image(Path(file)), CtImage) and image.frames
        ]
        if images:
            middle = images[len(images) // 2]
            normal = middle.frames[0].normal
            heights, numbers = np.array(
                [(image.frames[0].position @ normal, image.number) for image in images]
            ).T
            even = np.linspace(heights[0], heights[-1], count), np.linspace(numbers[0], numbers[-1], count)
            is_even = len(images) == len(files) and np.ptp(numbers) == count - 1 > 0
            is_even = is_even and np.allclose(
                [heights[1], numbers[1]], [values[count // 2] for values in even], atol=0.1
            )
            numbering = ImageNumbers(
                tuple(normal.tolist()), tuple(even[0].round(3).tolist()), tuple(map(round, even[1]))
            )
            return replace(
                read_headers(middle.path),
                is_projection=middle.is_projection,
                image_numbers=numbering if is_even else None,
            )
    return None
