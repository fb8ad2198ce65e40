"""A prepared set from LIDC-IDRI's DICOM files, in any folder layout, whole or in part."""

import hashlib
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from pydicom.misc import is_dicom

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.files import write_json
from NoduleClassifierLib.core.roi import cut_block
from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.datasets.lidc.consensus import find_nodules
from NoduleClassifierLib.datasets.lidc.database import Scan, read_scans, series_by_patient
from NoduleClassifierLib.datasets.lidc.diagnoses import Diagnosis, read_diagnoses
from NoduleClassifierLib.datasets.lidc.scans import SeriesReader
from NoduleClassifierLib.datasets.prepared import PreparedSet, Record, Skipped
from NoduleClassifierLib.imaging.dicom import read_slice_header
from NoduleClassifierLib.pipeline import outline_nodule

_UNFINISHED = (
    "unfinished"  # the folder that lets a run go on after an interruption, or once skipped scans are mended
)
_FILES_A_JOB = 200

OnProgress = Callable[[str, int, int], None]  # the step, and how many of its jobs are done, of how many


def prepare_lidc(
    folder: Path,
    out: Path,
    *,
    diagnosis_sheet: Path | None = None,
    workers: int | None = None,
    on_progress: OnProgress = lambda step, done, total: None,
) -> tuple[PreparedSet, list[Skipped]]:
    """Write the set to `out`. Return it with the files, scans and nodules that were left out."""
    data = PreparedSet(out, []) if (out / _UNFINISHED).is_dir() else PreparedSet.create(out)
    diagnoses = read_diagnoses(diagnosis_sheet) if diagnosis_sheet else {}

    def run(step: str, jobs: Iterable[Any], total: int) -> Iterator[Any]:
        on_progress(step, 0, total)
        for done, result in enumerate(Parallel(workers or -1, return_as="generator", batch_size=1)(jobs), 1):
            on_progress(step, done, total)
            yield result

    files, (paths, skipped) = defaultdict[str, list[str]](list), _list_files(folder, out)
    chunks = [paths[start : start + _FILES_A_JOB] for start in range(0, len(paths), _FILES_A_JOB)]
    jobs = (delayed(_once)(out, chunk, _identify, chunk) for chunk in chunks)
    for found in run("Finding series", jobs, len(chunks)):
        skipped += [Skipped(*one) for one in found["skipped"]]
        for uid, own in found["files"].items():
            files[uid] += own

    known = series_by_patient()
    for uid in sorted(files.keys() - {uid for own in known.values() for uid in own}):
        skipped.append(Skipped(files[uid][0], f"Its series, {uid}, is not in LIDC-IDRI's annotations."))
    patients = [patient for patient, own in known.items() if files.keys() & own]
    if not patients:
        raise InputError(
            f"{folder} holds no CT series of LIDC-IDRI. Give its unpacked DICOM files, or a manifest."
        )
    jobs = (_patient_job(data, list(own), files) for _, own in groupby(read_scans(patients), _patient_of))
    for patient, result in zip(patients, run("Cutting nodules", jobs, len(patients)), strict=True):
        skipped += [Skipped(*one) for one in result["skipped"]]
        diagnosis = diagnoses.get(patient, Diagnosis()).of_each(result["nodules"])
        for record in map(Record.from_json, result["records"]):
            data.records.append(replace(record, truth=replace(record.truth, diagnosis=diagnosis)))
    data.finish(skipped)
    (out / _UNFINISHED).mkdir(exist_ok=True)
    if not skipped:
        shutil.rmtree(out / _UNFINISHED)
    return data, skipped


def _list_files(folder: Path, out: Path) -> tuple[list[str], list[Skipped]]:
    """Without hidden ones, such as unfinished downloads. Linked folders are followed, once each."""
    paths, skipped, visited = [], [], {out.resolve()} - {folder.resolve()}

    def skip(error: OSError) -> None:
        skipped.append(Skipped(error.filename, f"{error.strerror}."))

    for parent, folders, names in os.walk(folder.resolve(), onerror=skip, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (real / name for name in sorted(names) if not name.startswith(".")):
            if path.is_file():
                paths.append(str(path))
            else:
                skipped.append(Skipped(str(path), "It is no file, or links to none."))
    return paths, skipped


def _patient_of(scan: Scan) -> str:
    return scan.patient_id


def _patient_job(data: PreparedSet, scans: list[Scan], files: dict[str, list[str]]) -> Any:
    own = [files.get(scan.series_uid, []) for scan in scans]
    inputs = [path for paths in own for path in paths]
    return delayed(_once)(data.folder, inputs, _cut_nodules, data.folder, scans, own)


def _once(out: Path, inputs: Sequence[str], work: Callable[..., Any], *arguments: Any) -> Any:
    """Do the work, unless an earlier run has done it on the same files."""
    states = [(path, (status := Path(path).stat()).st_size, status.st_mtime_ns) for path in inputs]
    digest = hashlib.sha256(ascii((VERSION, work.__name__, states)).encode()).hexdigest()
    note = out / _UNFINISHED / f"{digest[:32]}.json"
    if note.exists():
        return json.loads(note.read_bytes())
    result = work(*arguments)
    if not result["skipped"]:  # the cause may pass, as a lost mount does
        write_json(note, result)
    return result


def _identify(paths: Sequence[str]) -> dict[str, Any]:
    files, skipped = defaultdict(list), []
    for path in paths:
        try:
            if header := read_slice_header(Path(path)):
                files[header.series].append(path)
            elif path.lower().endswith(".zip"):
                skipped.append((path, "Unpack it first."))
            elif path.lower().endswith(".dcm") and not is_dicom(path):
                skipped.append((path, "It is empty or damaged. Download it again."))
        except (InputError, OSError) as error:
            skipped.append((path, str(error)))
    return {"files": files, "skipped": skipped}


def _cut_nodules(out: Path, scans: Sequence[Scan], files: Sequence[list[str]]) -> dict[str, Any]:
    """One patient's nodules are numbered through all their scans, so a partial download changes no ID."""
    data, skipped, count = PreparedSet(out, []), [], 0
    for scan, paths in zip(scans, files, strict=True):
        nodules = dict(enumerate(find_nodules(scan), count))
        count += len(nodules)
        if not paths or not nodules:
            continue
        try:
            reader = SeriesReader(scan, [Path(path) for path in paths])
        except InputError as error:
            skipped.append((f"{scan.patient_id}, series {scan.series_uid}", str(error)))
            continue
        for number, nodule in nodules.items():
            name = f"{scan.patient_id.rpartition('-')[2]}-{number}"
            try:
                ct, mask = reader.marked(nodule)
                content = data.store(outline_nodule(cut_block(ct, mask), mask))
            except InputError as error:
                skipped.append((name, str(error)))
                continue
            data.records.append(
                Record(name, scan.patient_id, None, nodule.truth, nodule.diameter_mm, content)
            )
    return {"records": list(map(asdict, data.records)), "skipped": skipped, "nodules": count}
