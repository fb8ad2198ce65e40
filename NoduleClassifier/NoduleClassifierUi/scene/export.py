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
from NoduleClassifierUi.scene.store import Scoring
from NoduleClassifierUi.worker.packages import ensure_packages

if TYPE_CHECKING:
    from NoduleClassifierLib.imaging.dicom.series import DicomSeries


def export(scoring: Scoring, parent: Path, *, identify: bool) -> str:
    """Into a new folder within `parent`. Return what to tell the user."""
    ensure_packages()
    from NoduleClassifierLib.reports.export_folder import write_folder  # not while the panel opens

    scoring.rescan()
    if not scoring.case or not scoring.entries or not all(entry.finding for entry in scoring.entries):
        raise InputError(_("Some nodules have no result yet. Wait for them, try again, or remove them."))
    ct, to_series = read_ct(scoring.ct), np.linalg.inv(parent_transform(scoring.ct))
    series = _series(scoring, Volume(ct.voxels, to_series @ ct.affine))
    folder = next(own for n in count(1) if not (own := parent / f"nodules-{n}").exists())
    write_folder(folder, scoring.case, ct, series, identify=identify, to_series=to_series, nodule_files=False)
    done = _("Exported to {folder}.").format(folder=folder)
    return (
        done if series else done + " " + _("No DICOM files of this CT were found, so there is no SEG or SR.")
    )


def _series(scoring: Scoring, ct: Volume) -> "DicomSeries | None":
    from NoduleClassifierLib.imaging.dicom.folder import series_among

    instances = (scoring.ct.GetAttribute("DICOM.instanceUIDs") or "").split()
    in_database = map(slicer.dicomDatabase.fileForInstance, instances) if instances else ()
    for files in (in_database, scoring.open_reading().files):
        with suppress(InputError, OSError):
            if (series := series_among(map(Path, dict.fromkeys(files)), Path())).holds(ct):
                return series
    return None
