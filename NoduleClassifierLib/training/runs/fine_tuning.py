"""The model that fine-tuning starts from.

Its ONNX file holds each weight under the name that torch gave it.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.datasets.recognition import KnownPatients
from NoduleClassifierLib.inference.bundled import CLASSIFIERS, FINDERS, SEGMENTERS, find_model
from NoduleClassifierLib.inference.model_card import ModelCard, NetworkCard, reading
from NoduleClassifierLib.models.batch_norm import fold_batch_norm
from NoduleClassifierLib.training.onnx_export import HALF_SUFFIX


@dataclass(frozen=True)
class StartingModel:
    """Of a model with several networks, the first is fine-tuned."""

    name: str
    card: ModelCard
    patients: KnownPatients
    weights: dict[str, Tensor]

    @classmethod
    def open(cls, model: str | Path) -> Self:
        folder, name = find_model(model, CLASSIFIERS | SEGMENTERS | FINDERS)
        card = ModelCard.read(folder)
        with reading(folder):
            graph = onnx.load_from_string(card.read_network(folder, card.networks[0])).graph
        weights = {
            # The exporter names the bias that a convolution gets from batch normalisation after its weight.
            tensor.name.removesuffix(HALF_SUFFIX).replace(".weight_bias", ".bias"): torch.tensor(
                numpy_helper.to_array(tensor)
            )
            for tensor in graph.initializer
        }
        return cls(name, card, KnownPatients.read(folder), weights)

    @property
    def network(self) -> NetworkCard:
        return self.card.networks[0]

    @torch.no_grad()
    def copy_into(self, network: nn.Module, classes: int) -> None:
        """Batch normalisation stays folded, which suits small sets. Layers for other classes start afresh."""
        fold_batch_norm(network)
        for name, tensor in network.state_dict().items():
            stored = self.weights.get(name)
            if stored is not None and stored.shape == tensor.shape:
                tensor.copy_(stored)
            elif stored is None and name.endswith((".bias", ".num_batches_tracked")):
                tensor.zero_()  # the exporter leaves out a bias of zeros
            elif stored is None or classes == len(self.card.classes):
                raise InputError(
                    f"The network of '{self.name}' is no {self.network.architecture} of today. "
                    "Train it again."
                )
