"""ImageNet networks for one grey channel."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.models import resnet18

from NoduleClassifierLib.core.errors import InputError

RESNET18_REPOSITORY = "timm/resnet18.tv_in1k"
_IMAGENET_MEAN, _IMAGENET_STD = 0.449, 0.226


class ShortResNet18(nn.Module):
    """ResNet-18 up to the first block of its third stage: 1.6 million parameters of 11.7."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        full = resnet18()
        self.conv1 = nn.Conv2d(1, 64, 7, stride=2, padding=3, bias=False)
        self.bn1, self.maxpool = full.bn1, full.maxpool
        self.layer1, self.layer2, self.layer3 = full.layer1, full.layer2, full.layer3[:1]
        self.head = nn.Linear(256, classes)

    def forward(self, brightness: Tensor) -> Tensor:
        x = self.conv1((brightness - _IMAGENET_MEAN) / _IMAGENET_STD)
        x = self.layer3(self.layer2(self.layer1(self.maxpool(self.bn1(x).relu_()))))
        return self.head(x.mean(dim=(2, 3)))

    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        # On a grey image, a filter's three colour planes act as their sum.
        grey = weights | {"conv1.weight": weights["conv1.weight"].sum(dim=1, keepdim=True)}
        own = self.state_dict()
        learned = [name for name in own if not name.startswith("head.") and "num_batches" not in name]
        self.load_state_dict(own | {name: grey[name] for name in learned})


def load_pretrained(network: nn.Module, file: Path | None) -> None:
    """Give each backbone in the network its ImageNet weights, from the file or else from Hugging Face."""
    backbones = [module for module in network.modules() if isinstance(module, ShortResNet18)]
    if not backbones:
        return
    try:
        weights = _read_weights(file or _download(RESNET18_REPOSITORY))
        for backbone in backbones:
            backbone.load_imagenet(weights)
    except Exception as error:  # the hub, safetensors and torch share no narrower base
        raise InputError(
            f"Could not get ResNet-18's ImageNet weights from {file or RESNET18_REPOSITORY} "
            f"({type(error).__name__}). Give torchvision's .pth or .safetensors file with --pretrained."
        ) from error


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, "model.safetensors"))


def _read_weights(file: Path) -> dict[str, Tensor]:
    if file.suffix == ".safetensors":
        from safetensors.torch import load_file

        return load_file(file)
    return torch.load(file, map_location="cpu", weights_only=True)
