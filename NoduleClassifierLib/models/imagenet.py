"""Getting the backbones' ImageNet weights. Failing to is an error, never a random start."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.models.backbones import BACKBONES, Backbone, Weights, backbones_in


def load_imagenet(network: nn.Module, sources: Mapping[str, Path | None]) -> None:
    """`sources` gives a backbone a file in place of the hub's, or `None` for a random start."""
    for name in sources.keys() - BACKBONES.keys():
        raise InputError(f"There is no backbone '{name}'. Choose one of: {', '.join(BACKBONES)}.")
    for name, kind in BACKBONES.items():
        backbones = [backbone for backbone in backbones_in(network) if isinstance(backbone, kind)]
        file = sources.get(name)
        if not backbones or (name in sources and file is None):
            continue
        try:
            weights = _read(file) if file else _download(kind)
            for backbone in backbones:
                backbone.load_imagenet(weights)
        except Exception as error:  # the hub, safetensors and torch share no narrower base
            raise InputError(
                f"Could not get {kind.title}'s ImageNet weights from {file or kind.repository or kind.url} "
                f"({type(error).__name__}). Give torchvision's .pth or .safetensors file with "
                f"`pretrained` {name}=FILE, or ask for a random start with `pretrained` {name}=random."
            ) from error


def _download(kind: type[Backbone]) -> Weights:
    if kind.repository is None:
        return torch.hub.load_state_dict_from_url(kind.url, check_hash=True, weights_only=True)
    from huggingface_hub import hf_hub_download

    return _read(Path(hf_hub_download(kind.repository, "model.safetensors")))


def _read(file: Path) -> Weights:
    if file.suffix == ".safetensors":
        from safetensors.torch import load_file

        return load_file(file)
    return torch.load(file, map_location="cpu", weights_only=True)
