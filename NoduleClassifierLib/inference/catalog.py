"""Where the bundled models are. Slicer's own process reads this too, so it imports nothing heavy."""

import hashlib
from pathlib import Path

CARD_FILE = "model.json"
WEIGHTS = Path(__file__).resolve().parents[1] / "weights"
SEGMENTER = WEIGHTS / "segmenter"
CLASSIFIERS = {"default": WEIGHTS / "tmme", "tmme": WEIGHTS / "tmme", "mvcnn": WEIGHTS / "mvcnn"}


def model_checksum(folder: Path) -> str:
    """A result depends on the segmenter too. A card holds its own network's checksum."""
    cards = "".join((own / CARD_FILE).read_text(encoding="utf-8") for own in (folder, SEGMENTER))
    return hashlib.sha256(cards.encode()).hexdigest()[:32]
