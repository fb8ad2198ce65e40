"""Stays warm, and runs the request in each file that a line of its input names.

It ends when its input does.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.inference.bundled import WEIGHTS
from NoduleClassifierLib.inference.loading import load_models
from NoduleClassifierLib.worker.messages import Answer, Failure, Progress, Started, reply_line
from NoduleClassifierLib.worker.request_file import read_request


def serve(classifier: str, segmenter: str) -> None:
    _send(Started(os.getpid()))
    with suppress(InputError):  # the first request reports it
        load_models(classifier, segmenter)
    for line in sys.stdin.buffer:
        file = Path(os.fsdecode(line.strip()))
        with file.open("rb") as stream:
            request = read_request(stream)
        file.unlink()
        try:
            _send(request.run(_send))
        except InputError as error:
            _send(Failure(str(error)))


def _send(reply: Started | Progress | Answer) -> None:
    sys.stdout.buffer.write(reply_line(reply))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    os.chdir(WEIGHTS)  # so that no folder where it was started can pass for a bundled model
    serve(*sys.argv[1:])
