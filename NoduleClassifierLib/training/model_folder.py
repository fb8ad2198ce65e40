"""Keeping a new model from replacing what a folder holds."""

from pathlib import Path

from NoduleClassifierLib.datasets import recognition
from NoduleClassifierLib.evaluation.run_record import FOLDS_FOLDER, OUT_OF_FOLD_FILE, RUN_FILE, SEARCHES_FILE
from NoduleClassifierLib.inference.bundled import CARD_FILE
from NoduleClassifierLib.storage.atomic import not_ours, require_unused


def require_room_for_a_model(folder: Path, *, is_resumed: bool = False) -> None:
    """A run that was interrupted may have written some of its files already."""
    if (folder / CARD_FILE).exists():
        raise not_ours(folder, "already holds a model")
    if not is_resumed:
        names = (RUN_FILE, SEARCHES_FILE, OUT_OF_FOLD_FILE, FOLDS_FOLDER, *recognition.FILES)
        require_unused([*(folder / name for name in names), *folder.glob("network*.onnx")])


def retire_model(folder: Path) -> None:
    """Before another takes its place, so that none of its figures or folds can pass for the new one's."""
    folds = [card.parent for card in folder.glob(f"{FOLDS_FOLDER}/*/{CARD_FILE}")]
    for model in (*folds, folder) if (folder / CARD_FILE).exists() else ():
        for name in (CARD_FILE, RUN_FILE, SEARCHES_FILE, OUT_OF_FOLD_FILE):
            (model / name).unlink(missing_ok=True)
