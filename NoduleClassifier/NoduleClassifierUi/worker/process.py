"""The worker process, seen from Slicer. It takes one request at a time, and never blocks the window."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import qt
from slicer.i18n import tr as _

import NoduleClassifierLib
from NoduleClassifierLib.core.encoding import roi_to_json, volume_header
from NoduleClassifierLib.core.finding import Case
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.volume import Volume

_PATIENCE_MS = 3000


class WorkerProcess:
    """`on_answer` gets a case with one finding, or else the reason why there is none."""

    def __init__(self, on_stage: Callable[[str], None], on_answer: Callable[[Case | str], None]) -> None:
        self._on_stage, self._on_answer = on_stage, on_answer
        self._busy = False
        self._received, self._file = b"", ""
        self.process = qt.QProcess()
        self.process.setWorkingDirectory(str(Path(NoduleClassifierLib.__file__).parents[1]))
        self.process.connect("readyReadStandardOutput()", self._read)
        self.process.connect("finished(int,QProcess::ExitStatus)", self._on_exit)

    def start(self, model: str) -> bool:
        if self.process.state() == qt.QProcess.NotRunning:
            self._received = b""
            self.process.start(
                shutil.which("PythonSlicer") or "PythonSlicer", ["-m", "NoduleClassifierLib.worker", model]
            )
        return self.process.waitForStarted(_PATIENCE_MS)

    def submit(self, block: Volume, mark: Mark, model: str) -> None:
        self._send(model, block, {"model": model, "mark": roi_to_json(mark)})

    def compare(self, block: Volume, case: Case, models: list[str]) -> None:
        self._send(models[0], block, {"models": models, "case": case.to_json(with_outlines=True)})

    def stop(self) -> None:
        """End the process. A request in progress gets no answer."""
        self._busy = False
        if self.process.state() != qt.QProcess.NotRunning:
            self.process.closeWriteChannel()  # PythonSlicer is a launcher; its child ends with its input
            self.process.kill()
            self.process.waitForFinished(_PATIENCE_MS)
        self._remove_file()

    def _send(self, model: str, block: Volume, request: dict[str, object]) -> None:
        self._busy = True
        if not self.start(model):
            return self._answer(_("PythonSlicer could not be started. Check Slicer's installation."))
        try:  # a pipe would take the voxels in small pieces, one for each turn of the event loop
            descriptor, self._file = tempfile.mkstemp()
            with os.fdopen(descriptor, "wb") as file:
                file.write(block.voxels.tobytes())
        except OSError as error:
            return self._answer(
                _("A temporary file cannot be written ({reason}).").format(reason=error.strerror)
            )
        line = json.dumps(request | {"block": volume_header(block), "file": self._file})
        self.process.write(qt.QByteArray(line.encode() + b"\n"))
        return None

    def _remove_file(self) -> None:
        """The worker does so too, in case Slicer ends first."""
        with suppress(OSError):
            Path(self._file).unlink()

    def _read(self) -> None:
        *lines, self._received = (self._received + self.process.readAllStandardOutput().data()).split(b"\n")
        for line in lines:
            if self._busy and line.startswith(b"{"):  # the launcher and native libraries may print too
                message = json.loads(line)
                if "stage" in message:
                    self._on_stage(message["stage"])
                else:
                    self._answer(message.get("error") or Case.from_json(message["case"]))

    def _on_exit(self, code: int) -> None:
        complaints = self.process.readAllStandardError().data().decode(errors="replace").strip().splitlines()
        if self._busy:
            reason = complaints[-1] if complaints else _("exit code {code}").format(code=code)
            self._answer(_("The scoring process stopped ({reason}).").format(reason=reason))

    def _answer(self, answer: Case | str) -> None:
        self._busy = False
        self._remove_file()
        self._on_answer(answer)
