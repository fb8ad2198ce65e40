"""Has the worker score what the chosen CT's entries lack, and hands its answers to the store."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from slicer.i18n import tr as _

from NoduleClassifierLib.core.block import Block, cut_block, widen
from NoduleClassifierLib.core.errors import MALFORMED, InputError
from NoduleClassifierLib.core.marks import Mask
from NoduleClassifierLib.follow_up.earlier_exam import Hindsight
from NoduleClassifierLib.inference.bundled import CLASSIFIERS, SEGMENTERS, find_model, model_checksum
from NoduleClassifierLib.worker.messages import (
    Analyse,
    Answer,
    Compare,
    Failure,
    ModelChoice,
    NeedsWiderBlock,
    Request,
    Scored,
    comparison_key,
)
from NoduleClassifierLib.worker.queue import RequestQueue
from NoduleClassifierLib.worker.whole_exam import Follow, LookBack, ScanRequest, Search
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.follow_up import look_back
from NoduleClassifierUi.scene.nodes import read_ct
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.worker.exam_jobs import ExamJob
from NoduleClassifierUi.worker.packages import ensure_packages, packages_present
from NoduleClassifierUi.worker.process import WorkerProcess


class Scoring:
    def __init__(self, store: SceneStore) -> None:
        self._store = store
        self.on_progress: Callable[[], None] = lambda: None
        self.classifiers = list(CLASSIFIERS)  # and the folders that the user has chosen; all are compared
        self.process = WorkerProcess(lambda reply: self.queue.receive(reply))
        self.queue: RequestQueue = RequestQueue(
            self._wanted, self.process.send, self._on_answer, lambda: self.on_progress()
        )
        self._too_narrow: set[str] = set()  # the digests of blocks that may hold only part of a mass
        self._job: ExamJob | None = None
        self.job_outcome = ""  # what to tell the reader about the last one
        self.job_failed = False
        store.failure_of = lambda digest: self.queue.failures.get(digest, "")
        store.listeners.append(self.queue.advance)

    @property
    def busy(self) -> bool:
        """Whether a nodule waits for its result. The other models' answers follow later."""
        store = self._store
        return (
            bool(self.job)
            or not store.is_settled
            or any(entry.waiting or self._lacks_hindsight(entry) for entry in store.entries)
        )

    @property
    def job(self) -> ExamJob | None:
        """The one that is running or waiting, as long as its scans stay as they were."""
        if self._job and not self._job.is_wanted(self._store):
            self._job = None
        return self._job

    @property
    def is_searching(self) -> bool:
        return bool((job := self.job) and isinstance(job.request, Search))

    @property
    def idle(self) -> bool:
        return not self.busy and self.queue.running is None

    @property
    def is_from_another_version(self) -> bool:
        """Whether a reopened scene's results come from other weights than are installed now."""
        case = self._store.case
        return case is not None and _checksum(self._store.models) not in (None, case.model.checksum)

    def choose(self, model: str) -> None:
        """A classifier, a segmenter or a finder, by its bundled name or its folder's absolute path."""
        role = "segmenter" if model in SEGMENTERS else "classifier"
        if model not in CLASSIFIERS | SEGMENTERS:
            from NoduleClassifierLib.inference.model_card import ModelCard

            # Read first, since a wrong folder should not cost the results.
            role = ModelCard.read(find_model(Path(model))[0]).role
        chosen = replace(self._store.models, **{str(role): model})
        if chosen != self._store.models:
            self.queue.failures.clear()
            self._store.set_models(chosen)
        self._store.models = chosen

    def start(self, job: ExamJob) -> None:
        if self.job:
            raise InputError(_("Wait for what is running, or cancel it."))
        self._job, self.job_outcome, self.job_failed = job, "", False
        self.queue.failures.pop(job.request.key, None)
        self._store.rescan()

    def begin_case(self) -> None:
        """For a scan without a nodule, of which the worker has said nothing."""
        from NoduleClassifierLib.inference.model_card import ModelCard

        models = self._store.models
        folder, name = find_model(
            models.classifier if models.classifier in CLASSIFIERS else Path(models.classifier)
        )
        self._store.begin_case(ModelCard.read(folder).info(name, _checksum(models) or ""))

    def warm_up(self) -> None:
        if packages_present():
            self.process.start(self._store.models)

    def prepare_worker(self) -> None:
        """Install what is missing, after asking."""
        ensure_packages()
        self.process.start(self._store.models)

    def cancel(self) -> None:
        self.process.stop()
        self._job = None
        self.queue.cancel(_("Cancelled."), Analyse | LookBack)
        self._store.rescan()
        self.warm_up()

    def retry(self) -> None:
        self.queue.failures.clear()
        self._store.rescan()

    def close(self) -> None:
        self.process.stop()

    def _lacks_hindsight(self, entry: Entry) -> bool:
        return bool(entry.needs_hindsight) and entry.needs_hindsight not in self.queue.failures

    def _wanted(self) -> Iterator[Request]:
        store = self._store
        self.classifiers = list(dict.fromkeys([*self.classifiers, store.models.classifier]))
        for entry in store.entries:
            block, mark = entry.mark.block, entry.mark.mark
            if entry.waiting and mark and isinstance(block, Block):
                yield Analyse(
                    store.models,
                    widen(block, read_ct(store.ct), mark) if block.digest in self._too_narrow else block,
                    mark,
                )
        yield from (look_back(store, entry) for entry in store.entries if self._lacks_hindsight(entry))
        if job := self.job:
            yield job.request
        if store.reading and (stored := store.reading.case) and not self.is_from_another_version:
            choices = (replace(store.models, classifier=name) for name in self.classifiers)
            others = {
                choice.classifier: checksum
                for choice in choices
                if choice != store.models and (checksum := _checksum(choice))
            }
            in_use = {entry.finding.fingerprint for entry in store.entries if entry.finding}
            for finding in (finding for finding in stored.findings if finding.fingerprint in in_use):
                lacking = set(others.values()) - {other.model.checksum for other in finding.comparisons}
                if lacking and finding.probability is not None and finding.outline and finding.fingerprint:
                    if comparison_key(finding.fingerprint.inputs) in self.queue.failures:
                        continue
                    with suppress(InputError):  # the CT has changed, and the finding is about to go
                        block = cut_block(store.reading.scan(), Mask(finding.outline))
                        yield Compare(store.models, block, Scored(stored.model, finding), tuple(others))

    def _on_answer(self, request: Request, answer: Answer) -> None:
        if isinstance(answer, Hindsight):
            self._store.keep_hindsight(request.key, answer)
        elif isinstance(request, ScanRequest) and not isinstance(request, LookBack):
            self._finish_job(request, answer)
        elif request.models != self._store.models:
            self.queue.failures.pop(request.key, None)
        elif isinstance(answer, Scored):
            self._store.keep(answer)
        elif isinstance(answer, NeedsWiderBlock):
            self._too_narrow.add(request.key)
        self._store.rescan()

    def _finish_job(self, request: Request, answer: Answer) -> None:
        if (job := self.job) and job.request is request:  # else its CT has changed meanwhile
            self._job, self.job_failed = None, isinstance(answer, Failure)
            self.job_outcome = answer.reason if isinstance(answer, Failure) else job.finish(answer)
            if isinstance(request, Follow) and not self.job_failed:
                self.begin_case()  # all its nodules may be gone


def _checksum(models: ModelChoice) -> str | None:
    with suppress(OSError, *MALFORMED):  # a folder may be on another machine
        return model_checksum(
            CLASSIFIERS.get(models.classifier, Path(models.classifier)),
            SEGMENTERS.get(models.segmenter, Path(models.segmenter)),
        )
    return None
