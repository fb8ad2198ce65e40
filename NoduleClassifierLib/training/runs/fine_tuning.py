"""The model that fine-tuning starts from. Its weights come out of its ONNX file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.inference.bundled import SEGMENTER, find_model
from NoduleClassifierLib.inference.model_card import ModelCard, read_patients, reading
from NoduleClassifierLib.models.batch_norm import fold_batch_norm

_LAYERS = nn.Conv2d | nn.Conv3d | nn.ConvTranspose3d | nn.Linear
_OPERATORS = ("Conv", "ConvTranspose", "Gemm")


@dataclass(frozen=True)
class StartingModel:
    name: str
    card: ModelCard
    patients: frozenset[str]
    layers: list[list[Tensor]]  # each one's weight and bias, in the order in which they run
    example_shape: list[int]

    @classmethod
    def open(cls, model: str | Path) -> Self:
        folder, name = (SEGMENTER, "segmenter") if model == "segmenter" else find_model(model)
        with reading(folder):
            card = ModelCard.read(folder)
            graph = onnx.load_from_string(card.read_network(folder)).graph
            patients = read_patients(folder)
        tensors = {one.name: torch.tensor(numpy_helper.to_array(one)) for one in graph.initializer}
        for node in graph.node:
            if node.op_type == "Cast" and node.input[0] in tensors:
                tensors[node.output[0]] = tensors[node.input[0]]
        layers = [[tensors[n] for n in node.input[1:]] for node in graph.node if node.op_type in _OPERATORS]
        shape = [side.dim_value for side in graph.input[0].type.tensor_type.shape.dim[1:]]
        return cls(name, card, patients, layers, shape)

    @torch.no_grad()
    def copy_into(self, network: nn.Module) -> None:
        """Batch normalisation stays folded, which suits small sets. Layers for other classes start afresh."""
        fold_batch_norm(network)
        order: list[nn.Module] = []
        hooks = [
            layer.register_forward_pre_hook(lambda layer, inputs: order.append(layer))
            for layer in network.modules()
            if isinstance(layer, _LAYERS)
        ]
        classes = network.eval()(torch.zeros(1, *self.example_shape))["logits"].shape[1]
        for hook in hooks:
            hook.remove()
        fitting = [
            (layer, stored)
            for layer, stored in zip(order, self.layers, strict=False)
            if layer.get_parameter("weight").shape == stored[0].shape
        ]
        same_classes = classes == len(self.card.classes)
        if len(order) != len(self.layers) or (same_classes and len(fitting) < len(order)):
            raise InputError(f"The network of '{self.name}' is no {self.card.architecture}. Train it again.")
        for layer, stored in fitting:
            # The exporter leaves out a bias of zeros.
            for parameter, values in zip(layer.parameters(), [*stored, torch.zeros(())], strict=False):
                parameter.copy_(values)
