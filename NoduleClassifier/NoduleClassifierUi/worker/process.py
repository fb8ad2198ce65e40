"""The worker process, seen from Slicer. It takes one request at a time, and never blocks the window."""

import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path

import qt
from slicer.i18n import tr as _

import NoduleClassifierLib
from NoduleClassifierLib.worker.messages import (
    Answer,
    Failure,
    ModelChoice,
    Progress,
    Request,
    Started,
    reply_in,
)
from NoduleClassifierLib.worker.request_file import pieces_of
from NoduleClassifierUi.timers import later

_PATIENCE_MS = 3000


class WorkerProcess:
    def __init__(self, on_reply: Callable[[Progress | Answer], None]) -> None:
        self._on_reply = on_reply
        self._busy = False
        self._received, self._file, self._worker_id = b"", "", 0
        self._writing: Generator[None, None, None] | None = None
        self._next_piece = later(self._write_piece)
        self.process = qt.QProcess()
        self.process.setWorkingDirectory(str(Path(NoduleClassifierLib.__file__).parents[1]))
        self.process.connect("readyReadStandardOutput()", self._read)
        self.process.connect("finished(int,QProcess::ExitStatus)", self._on_exit)

    def start(self, models: ModelChoice) -> bool:
        if self.process.state() == qt.QProcess.NotRunning:
            self._received, self._worker_id = b"", 0
            self.process.start(
                shutil.which("PythonSlicer") or "PythonSlicer",
                ["-m", "NoduleClassifierLib.worker", models.classifier, models.segmenter],
            )
        return self.process.waitForStarted(_PATIENCE_MS)

    def stop(self) -> None:
        """End the process. A request in progress gets no answer."""
        was_busy, self._busy = self._busy, False
        self._next_piece.stop()
        if self.process.state() != qt.QProcess.NotRunning:
            self._read()
            # PythonSlicer is a launcher. Its child ends with its input, but not while it works.
            if was_busy and self._worker_id:
                with suppress(OSError):
                    os.kill(self._worker_id, signal.SIGTERM)
            self.process.closeWriteChannel()
            self.process.kill()
            self.process.waitForFinished(_PATIENCE_MS)
        self._remove_file()

    def send(self, request: Request) -> None:
        self._busy = True
        if not self.start(request.models):
            return self._fail(Failure(_("PythonSlicer could not be started. Check Slicer's installation.")))
        self._writing = self._written(request)
        return self._write_piece()

    def _written(self, request: Request) -> Generator[None, None, None]:
        descriptor, self._file = tempfile.mkstemp()
        with os.fdopen(descriptor, "wb") as file:
            for n, piece in enumerate(pieces_of(request)):
                if n:
                    yield
                file.write(piece)
        self.process.write(qt.QByteArray(os.fsencode(self._file) + b"\n"))

    def _write_piece(self) -> None:
        """One for each turn of the event loop."""
        try:
            if self._writing and next(self._writing, True) is None:
                self._next_piece.start(0)
        except OSError as error:
            self._fail(
                Failure(_("A temporary file cannot be written ({reason}).").format(reason=error.strerror))
            )

    def _remove_file(self) -> None:
        """The worker does so too, in case Slicer ends first."""
        self._writing = None
        with suppress(OSError):
            Path(self._file).unlink()

    def _read(self) -> None:
        *lines, self._received = (self._received + self.process.readAllStandardOutput().data()).split(b"\n")
        for reply in filter(None, map(reply_in, lines)):
            if isinstance(reply, Started):
                self._worker_id = reply.process_id
            elif self._busy:
                self._busy = isinstance(reply, Progress)
                self._on_reply(reply)

    def _on_exit(self, code: int) -> None:
        complaints = self.process.readAllStandardError().data().decode(errors="replace").strip().splitlines()
        if self._busy:
            reason = complaints[-1] if complaints else _("exit code {code}").format(code=code)
            self._fail(Failure(_("The scoring process stopped ({reason}).").format(reason=reason)))

    def _fail(self, answer: Failure) -> None:
        self._busy = False
        self._remove_file()
        self._on_reply(answer)
