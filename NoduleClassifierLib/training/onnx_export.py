"""From a torch network to an ONNX file of half the size."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from NoduleClassifierLib.storage.atomic import replacing

HALF_SUFFIX = ".float16"


def export_onnx(network: nn.Module, example: Tensor, path: Path) -> None:
    """Write a network that takes any batch size. Its weights are stored in 16 bits, and run in 32."""
    network = network.cpu().eval()
    for parameter in network.parameters():
        parameter.data = parameter.data.contiguous()
    batch = torch.cat([example[:1], example[:1]]).cpu().contiguous()  # the exporter fixes a size of 1
    sides = range(2, batch.dim()) if getattr(network, "takes_any_size", False) else ()
    free = {0: torch.export.Dim("batch")} | {
        axis: 8 * torch.export.Dim(f"eighth{axis}", min=2) for axis in sides
    }
    program = torch.onnx.export(
        network,
        (batch,),
        input_names=["input"],
        output_names=list(network(batch)),
        dynamic_shapes=(free,),
        opset_version=18,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    _drop_provenance(model.graph)
    _halve_weights(model.graph)
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())


def _drop_provenance(graph: onnx.GraphProto) -> None:
    """The exporter notes stack traces, which name folders of the machine that trained."""
    for items in ([graph], graph.node, graph.input, graph.output, graph.value_info, graph.initializer):
        for item in items:
            item.ClearField("metadata_props")


def _halve_weights(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        # Biases are too small to matter.
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, half = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, name + HALF_SUFFIX))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
