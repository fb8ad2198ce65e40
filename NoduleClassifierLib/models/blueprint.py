"""What a network is built from."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Blueprint:
    size: int  # of a patch's side, in pixels
    classes: int = 2
    dropout: float = 0.0
    channels: int = 1  # of a backbone's input: one, or ImageNet's three
    preprocessing: Any = None  # for a network that depends on more of its settings
