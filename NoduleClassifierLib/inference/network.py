"""An ONNX network, checked against its model card."""

from pathlib import Path

import numpy as np
import onnxruntime

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import ModelCard

_ERRORS_ONLY = 3


class Network:
    def __init__(self, folder: Path, card: ModelCard) -> None:
        content = card.read_network(folder)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        # Otherwise one network's idle threads spin on the cores that the next step needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def run(self, batch: Array) -> dict[str, Array]:
        outputs = self._session.run(None, {"input": np.ascontiguousarray(batch, np.float32)})
        return {own.name: output for own, output in zip(self._session.get_outputs(), outputs, strict=True)}

    def logits(self, batch: Array) -> Array:
        return self.run(batch)["logits"]
