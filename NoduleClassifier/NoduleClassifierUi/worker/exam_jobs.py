"""The jobs on a whole exam that the reader starts with a button: search, follow-up and export."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.worker.messages import Answer, Exported, Followed, Searched
from NoduleClassifierLib.worker.whole_exam import Export, Follow, ScanRequest, Search
from NoduleClassifierUi.scene.follow_up import add_sightings, exam_to_follow
from NoduleClassifierUi.scene.nodes import Node, parent_transform, read_ct
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.scene.suggestions import add_suggestions


@dataclass(frozen=True)
class ExamJob:
    request: ScanRequest
    title: str
    cts: tuple[
        Node, ...
    ]  # the first must stay the chosen one, and none may change; none if that does not matter
    finish: Callable[[Answer], str]  # takes the answer into the scene, and returns what to tell the reader

    def is_wanted(self, store: SceneStore) -> bool:
        return not self.cts or (self.cts[0] is store.ct and _state_of(*self.cts) == self.request.subject)


def search_job(store: SceneStore) -> ExamJob:
    def finish(answer: Answer) -> str:
        assert isinstance(answer, Searched)
        add_suggestions(store, answer.suggestions, answer.min_score)
        return ""

    request = Search(store.models, _state_of(store.ct), store.open_reading().scan())
    return ExamJob(request, _("Searching"), (store.ct,), finish)


def follow_up_job(store: SceneStore, earlier_ct: Node, *, same_patient: bool) -> ExamJob:
    (exam, keys), ct = exam_to_follow(store, earlier_ct), store.open_reading().scan()
    exam.require_earlier_than(ct, same_patient=same_patient)

    def finish(answer: Answer) -> str:
        assert isinstance(answer, Followed)
        add_sightings(
            store,
            earlier_ct,
            dict(zip(keys, zip(exam.nodules, answer.sightings, strict=True), strict=True)),
            answer.registration,
            same_patient=same_patient,
        )
        return ""

    request = Follow(store.models, _state_of(store.ct, earlier_ct), ct, read_ct(earlier_ct), exam)
    return ExamJob(request, _("Following up"), (store.ct, earlier_ct), finish)


def export_job(store: SceneStore, parent: Path, *, identify: bool, to_database: bool) -> ExamJob:
    """Into a new folder within `parent`."""
    case, folder = (
        store.finished_case(),
        next(new for n in count(1) if not (new := parent.absolute() / f"nodules-{n}").exists()),
    )

    def finish(answer: Answer) -> str:
        assert isinstance(answer, Exported)
        remark = answer.left_out
        if not answer.has_dicom:
            remark = _(
                "No DICOM files of this CT were found that could be checked, so there is no SEG or SR."
            )
        elif to_database and not answer.left_out:
            from DICOMLib import DICOMUtils

            if not DICOMUtils.importDicom(str(folder), copyFiles=True):
                remark = _("The SEG and SR could not be added to the DICOM database.")
        return f"{_('Exported to {folder}.').format(folder=folder)} {remark}".strip()

    instances = (store.ct.GetAttribute("DICOM.instanceUIDs") or "").split()
    sources = (
        [slicer.dicomDatabase.fileForInstance(instance) for instance in instances],
        store.open_reading().files,
    )
    earlier_cts = {entry.earlier_ct for entry in store.entries if entry.earlier_ct}
    earlier_ct = read_ct(earlier_cts.pop()) if len(earlier_cts) == 1 else None
    to_series = np.linalg.inv(parent_transform(store.ct))
    request = Export(
        store.models, str(folder), read_ct(store.ct), earlier_ct, case, folder, sources, to_series, identify
    )
    return ExamJob(request, _("Exporting"), (), finish)


def _state_of(*cts: Node) -> str:
    with suppress(InputError):
        if all(map(slicer.mrmlScene.IsNodePresent, cts)):
            return str(
                [(ct.GetID(), read_ct(ct).affine.tolist(), ct.GetImageData().GetMTime()) for ct in cts]
            )
    return ""
