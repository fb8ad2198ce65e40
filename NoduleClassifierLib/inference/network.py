"""An ONNX network, checked against its model card."""

import hashlib
from pathlib import Path

import numpy as np
import onnxruntime

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import NETWORK_FILE, ModelCard

_ERRORS_ONLY = 3


class Network:
    def __init__(self, folder: Path, card: ModelCard) -> None:
        content = (folder / NETWORK_FILE).read_bytes()
        if hashlib.sha256(content).hexdigest() != card.checksums[NETWORK_FILE]:
            raise ValueError(f"{NETWORK_FILE} does not match its checksum")
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        # Otherwise one network's idle threads spin on the cores that the next step needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def logits(self, batch: Array) -> Array:
        return self._session.run(["logits"], {"input": np.ascontiguousarray(batch, np.float32)})[0]
