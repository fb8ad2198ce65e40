"""Writing the case to a new folder."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierUi.scene.nodes import parent_transform, read_ct
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.worker.packages import ensure_packages

if TYPE_CHECKING:
    from NoduleClassifierLib.imaging.dicom.series import DicomSeries


def export(store: SceneStore, parent: Path, *, identify: bool) -> str:
    """Into a new folder within `parent`. Return what to tell the user."""
    ensure_packages()
    from NoduleClassifierLib.reports.export_folder import write_folder  # not while the panel opens

    store.rescan()
    if not store.case or not all(entry.finding for entry in store.entries):
        raise InputError(_("Some nodules have no result yet. Wait for them, try again, or remove them."))
    ct, to_series = read_ct(store.ct), np.linalg.inv(parent_transform(store.ct))
    series = _series(store, Volume(ct.voxels, to_series @ ct.affine))
    folder = next(new for n in count(1) if not (new := parent / f"nodules-{n}").exists())
    left_out = write_folder(
        folder, store.case, ct, series, identify=identify, to_series=to_series, nodule_files=False
    )
    if not series:
        left_out = _("No DICOM files of this CT were found that could be checked, so there is no SEG or SR.")
    return (_("Exported to {folder}.").format(folder=folder) + " " + left_out).strip()


def _series(store: SceneStore, ct: Volume) -> "DicomSeries | None":
    from NoduleClassifierLib.imaging.dicom.folder import series_among

    instances = (store.ct.GetAttribute("DICOM.instanceUIDs") or "").split()
    in_database = map(slicer.dicomDatabase.fileForInstance, instances) if instances else ()
    for files in (in_database, store.open_reading().files):
        with suppress(InputError, OSError):
            if (series := series_among(map(Path, dict.fromkeys(files)), Path())).holds(ct):
                return series
    return None
