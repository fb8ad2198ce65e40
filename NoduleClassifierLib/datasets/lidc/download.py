"""Fetching LIDC-IDRI's CT series from the NCI Imaging Data Commons."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from idc_index import index

from NoduleClassifierLib.core.errors import PARTIAL_PREFIX, InputError

_PATIENT = re.compile(r"(?:LIDC[-_ ]?(?:IDRI)?[-_ ]?)?([0-9]{1,4})", re.IGNORECASE)


@dataclass(frozen=True)
class Series:
    patient_id: str
    uid: str
    files: int
    megabytes: float
    url: str


class Archive:
    """The index comes with idc-index, so only `fetch` needs the network."""

    def __init__(self) -> None:
        self._client = index.IDCClient.client()

    def select(self, patients: Sequence[str] | None) -> list[Series]:
        """The CT series of patients given like 3, 0003 or LIDC-IDRI-0003; with `None`, of all."""
        table = self._client.index
        table = table[(table["collection_id"] == "lidc_idri") & (table["Modality"] == "CT")]
        columns = table[
            ["PatientID", "SeriesInstanceUID", "instanceCount", "series_size_MB", "series_aws_url"]
        ]
        series = [Series(*row) for row in sorted(columns.itertuples(index=False, name=None))]
        if patients is None:
            return series
        wanted = {_patient_id(name) for text in patients for name in text.split(",") if name.strip()}
        for unknown in sorted(wanted - {entry.patient_id for entry in series}):
            raise InputError(
                f"LIDC-IDRI has no patient {unknown}. Its numbers run from 1 to 1012, with gaps."
            )
        return [entry for entry in series if entry.patient_id in wanted]

    def fetch(self, series: Series, out: Path) -> Path:
        """The series' folder appears only when it is whole, and is then never fetched again."""
        folder = out / series.patient_id / series.uid
        if folder.exists():
            return folder
        partial = out / f"{PARTIAL_PREFIX}{series.uid}"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            if shutil.disk_usage(partial).free < series.megabytes * 1e6:
                raise InputError(
                    f"{out} lacks room for {series.megabytes:.0f} MB. Free some, or write somewhere else."
                )
            # idc-index's own download would pass the folder's name through a file in the system's encoding.
            source = ["--no-sign-request", "--endpoint-url", index.aws_endpoint_url]
            subprocess.run(
                [self._client.s5cmdPath, *source, "cp", series.url, "."],
                cwd=partial,
                capture_output=True,
                check=False,
            )
            if (count := len(list(partial.glob("*.dcm")))) != series.files:
                raise InputError(
                    f"Only {count} of the {series.files} files of {series.patient_id} arrived. Check the "
                    f"connection to {index.aws_endpoint_url}, and run the command again."
                )
            folder.parent.mkdir(exist_ok=True)
            return partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _patient_id(name: str) -> str:
    if not (match := _PATIENT.fullmatch(name.strip())):
        raise InputError(f"'{name}' names no LIDC-IDRI patient. Give a number like 3, or LIDC-IDRI-0003.")
    return f"LIDC-IDRI-{int(match[1]):04}"
