"""Where the bundled models are."""

from pathlib import Path

WEIGHTS = Path(__file__).resolve().parents[1] / "weights"
SEGMENTER = WEIGHTS / "segmenter"
CLASSIFIERS = {"default": WEIGHTS / "tmme", "tmme": WEIGHTS / "tmme", "mvcnn": WEIGHTS / "mvcnn"}
