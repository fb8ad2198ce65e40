"""An ONNX network, checked against its model card."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import onnxruntime

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import ModelCard, NetworkCard
from NoduleClassifierLib.processes import core_count

_ERRORS_ONLY = 3
_MOST_THREADS = 8  # a nodule's batch is too small for more
# In order of preference. Full precision keeps the CPU's answers, and batch sizes vary too much to tune for.
_PROVIDERS: dict[str, dict[str, str]] = {
    "CUDAExecutionProvider": {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"},
    "MIGraphXExecutionProvider": {},  # for AMD; it replaced ROCm's in ONNX Runtime 1.23
    "DmlExecutionProvider": {},
    "CPUExecutionProvider": {},
}


class Network:
    def __init__(self, folder: Path, card: ModelCard, network: NetworkCard) -> None:
        content = card.read_network(folder, network)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        options.intra_op_num_threads = min(core_count(), _MOST_THREADS)
        # Otherwise one network's idle threads spin on the cores that the next step needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = _providers()
        options.enable_mem_pattern = "DmlExecutionProvider" not in dict(providers)  # DirectML forbids it
        try:
            with redirect_stdout(sys.stderr):  # it prints there when it falls back to the CPU
                if "CUDAExecutionProvider" in dict(providers):
                    onnxruntime.preload_dlls()  # finds the CUDA and cuDNN that pip installed
                self._session = onnxruntime.InferenceSession(content, options, providers=providers)
        except Exception as error:  # its errors share no other base
            raise InputError(
                f"ONNX Runtime cannot load the model in {folder} ({error}). Update it."
            ) from error

    def run(self, batch: Array) -> dict[str, Array]:
        with redirect_stdout(sys.stderr):
            outputs = self._session.run(None, {"input": np.ascontiguousarray(batch, np.float32)})
        return {port.name: output for port, output in zip(self._session.get_outputs(), outputs, strict=True)}


def _providers() -> list[tuple[str, dict[str, str]]]:
    return [
        (name, options)
        for name, options in _PROVIDERS.items()
        if name in onnxruntime.get_available_providers()
    ]
