"""Serves `analyse` to Slicer from a process that stays warm. It ends when its input does.

Each line in is a JSON request: a `block` with its voxels in a `file`, and `model` and `mark` to score, or
`case` and other `models` to compare. Each line out is a JSON message: any number with `stage`, then one
with `case` (which holds the one finding) or with `error`.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from NoduleClassifierLib.core.encoding import roi_from_json, volume_from_bytes
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.finding import Case
from NoduleClassifierLib.inference.bundled import WEIGHTS
from NoduleClassifierLib.inference.loading import load_classifier, load_segmenter
from NoduleClassifierLib.pipeline import analyse, compare


def serve(first_model: str) -> None:
    with suppress(InputError):  # the first request reports it
        load_segmenter()
        load_classifier(first_model)
    for line in sys.stdin.buffer:
        try:
            _send(case=_answer(json.loads(line)).to_json(with_outlines=True))
        except InputError as error:
            _send(error=str(error))


def _answer(request: dict[str, Any]) -> Case:
    block = volume_from_bytes(request["block"], (file := Path(request["file"])).read_bytes())
    file.unlink()
    if "case" in request:
        case, others = Case.from_json(request["case"]), list(map(load_classifier, request["models"]))
        return Case(case.model, (compare(block, case.findings[0], others),))
    classifier, mark = load_classifier(request["model"]), roi_from_json(request["mark"])
    return Case(classifier.info, (analyse(block, mark, classifier, lambda stage: _send(stage=stage)),))


def _send(**message: object) -> None:
    print(json.dumps(message), flush=True)


if __name__ == "__main__":
    os.chdir(WEIGHTS)  # so that no folder where it was started can pass for a bundled model
    serve(sys.argv[1])
