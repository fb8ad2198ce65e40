"""A prepared set from LIDC-IDRI's DICOM files, in any folder layout, whole or in part."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from NoduleClassifierLib.core.errors import InputError, WriteError
from NoduleClassifierLib.datasets.lidc.consensus import find_nodules
from NoduleClassifierLib.datasets.lidc.database import AnnotatedScan, read_scans, series_by_patient
from NoduleClassifierLib.datasets.lidc.diagnoses import Diagnosis, read_diagnoses
from NoduleClassifierLib.datasets.lidc.scans import SeriesReader
from NoduleClassifierLib.datasets.prepared import PreparedSet, Record, Skipped
from NoduleClassifierLib.datasets.recognition import keys_of
from NoduleClassifierLib.imaging.dicom.images import CtImage, read_ct_image
from NoduleClassifierLib.inference.loading import load_segmenter
from NoduleClassifierLib.pipeline import outline_nodule
from NoduleClassifierLib.processes import core_count, in_processes
from NoduleClassifierLib.storage.documents import from_document
from NoduleClassifierLib.storage.files import files_below
from NoduleClassifierLib.storage.journal import Journal, file_states, resume, work_key

_FILES_A_JOB = 200

OnProgress = Callable[[str, int, int], None]  # the step, and how many of its jobs are done, of how many


class _Job(NamedTuple):
    name: str
    files: list[str]
    scans: Sequence[tuple[AnnotatedScan, list[str]]] = ()  # each with its own files

    @property
    def key(self) -> str:
        return work_key(self.name, len(self.scans), file_states(map(Path, self.files)))


def prepare_lidc(
    folder: Path,
    out: Path,
    *,
    diagnosis_sheet: Path | None = None,
    workers: int | None = None,
    on_progress: OnProgress = lambda step, done, total: None,
) -> tuple[PreparedSet, list[Skipped]]:
    """Write the set to `out`. Return it with the files, scans and nodules that were left out."""
    diagnoses = read_diagnoses(diagnosis_sheet) if diagnosis_sheet else {}
    with PreparedSet.writing(out) as data:
        return data, _fill(data, folder, diagnoses, core_count() if workers is None else workers, on_progress)


def _fill(
    data: PreparedSet, folder: Path, diagnoses: Mapping[str, Diagnosis], workers: int, on_progress: OnProgress
) -> list[Skipped]:
    out, journal, (paths, skipped) = data.folder, Journal(data.unfinished), _list_files(folder, data.folder)

    def run(
        step: str, work: Callable[[_Job], Any], jobs: Iterable[_Job], total: int
    ) -> list[tuple[str, Any]]:
        """The results by name. A job that skipped something is done again, since a lost mount may be back."""
        results, in_parallel = [], partial(in_processes, work, workers=min(total, workers))
        on_progress(step, 0, total)
        outcomes = resume(
            jobs, lambda job: job.key, journal, in_parallel, lambda job, result: not result["skipped"]
        )
        for done, (job, result) in enumerate(outcomes, 1):
            if isinstance(result, InputError):
                skipped.append(Skipped(job.name, str(result)))
            else:
                skipped.extend(Skipped(*entry) for entry in result["skipped"])
                results.append((job.name, result))
            on_progress(step, done, total)
        return sorted(results, key=lambda named: named[0])

    files = defaultdict[str, list[str]](list)
    chunks = [_Job(paths[n], paths[n : n + _FILES_A_JOB]) for n in range(0, len(paths), _FILES_A_JOB)]
    for _, found in run("Finding series", _identify, chunks, len(chunks)):
        for uid, of_series in found["files"].items():
            files[uid] += of_series

    known = series_by_patient()
    for uid in sorted(files.keys() - {uid for uids in known.values() for uid in uids}):
        skipped.append(Skipped(files[uid][0], f"Its series, {uid}, is not in LIDC-IDRI's annotations."))
    patients = [patient for patient, uids in known.items() if files.keys() & uids]
    if not patients:
        raise InputError(
            f"{folder} holds no CT series of LIDC-IDRI. Give its unpacked DICOM files, or a manifest."
        )
    by_patient = groupby(read_scans(patients), lambda scan: scan.patient_id)
    jobs = (_patient_job(patient, list(scans), files) for patient, scans in by_patient)
    for patient, result in run("Cutting nodules", partial(_cut_nodules, out), jobs, len(patients)):
        diagnosis = diagnoses.get(patient, Diagnosis()).of_each(result["nodules"])
        for record in from_document(result["records"], list[Record]):
            data.records.append(replace(record, truth=replace(record.truth, diagnosis=diagnosis)))
    data.finish(skipped)
    return skipped


def _list_files(folder: Path, out: Path) -> tuple[list[str], list[Skipped]]:
    paths, skipped, root, out = [], [], folder.resolve(), out.resolve()
    for path in files_below(
        root, lambda error: skipped.append(Skipped(error.filename, f"{error.strerror}."))
    ):
        if path.name.startswith(".") or (out != root and path.is_relative_to(out)):
            continue
        if path.is_file():
            paths.append(str(path))
        else:
            skipped.append(Skipped(str(path), "It is no file, or links to none."))
    return paths, skipped


def _patient_job(patient: str, scans: list[AnnotatedScan], files: dict[str, list[str]]) -> _Job:
    with_files = [(scan, files.get(scan.series_uid, [])) for scan in scans]
    return _Job(patient, [path for _, paths in with_files for path in paths], with_files)


def _identify(job: _Job) -> dict[str, Any]:
    files, skipped = defaultdict(list), []
    for path in job.files:
        try:
            if isinstance(image := read_ct_image(Path(path)), CtImage):
                files[image.series].append(path)
            elif path.lower().endswith(".zip"):
                skipped.append((path, "Unpack it first."))
            elif path.lower().endswith(".dcm") and not image:
                skipped.append((path, "It is empty or damaged. Download it again."))
        except (InputError, OSError) as error:
            skipped.append((path, str(error)))
    return {"files": files, "skipped": skipped}


def _cut_nodules(out: Path, job: _Job) -> dict[str, Any]:
    """One patient's nodules are numbered through all their scans, so a partial download changes no ID."""
    data, skipped, count = PreparedSet(out, []), [], 0
    for scan, paths in job.scans:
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
                content = data.store(outline_nodule(ct, mask, load_segmenter()))
            except WriteError:
                raise
            except InputError as error:
                skipped.append((name, str(error)))
                continue
            data.records.append(
                Record(
                    name,
                    scan.patient_id,
                    None,
                    nodule.truth,
                    nodule.diameter_mm,
                    content,
                    keys_of(ct, mask.volume),
                )
            )
    return {"records": list(map(asdict, data.records)), "skipped": skipped, "nodules": count}
