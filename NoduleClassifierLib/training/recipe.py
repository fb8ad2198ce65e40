"""How long and how fast each family of networks learns."""

from dataclasses import dataclass

from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume
from NoduleClassifierLib.preprocessing.tmme import TmmePatches


@dataclass(frozen=True)
class Recipe:
    """AdamW under a one-cycle schedule. An epoch shows each nodule once, freshly augmented."""

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float


RECIPES = {
    TmmePatches.kind: Recipe(epochs=14, batch_size=32, learning_rate=1e-3, weight_decay=0.05),
    MultiViewVolume.kind: Recipe(epochs=10, batch_size=16, learning_rate=5e-3, weight_decay=0.05),
    ClickPatch.kind: Recipe(epochs=45, batch_size=12, learning_rate=4e-3, weight_decay=0.02),
}
