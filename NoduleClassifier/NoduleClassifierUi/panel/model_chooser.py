"""Choosing a bundled model or a model folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from NoduleClassifierLib.inference.bundled import CLASSIFIERS


class ModelChooser:
    """A model is a bundled one's name, or a folder's absolute path."""

    def __init__(self, ui: Any, on_chosen: Callable[[str], None]) -> None:
        self._selector, self._on_chosen = ui.modelSelector, on_chosen
        for name in CLASSIFIERS:
            self._selector.addItem(name, name)
        self._selector.connect("currentIndexChanged(int)", self._on_index_changed)
        ui.modelFolderButton.connect("clicked()", self._browse)

    def show(self, model: str) -> None:
        if self._selector.findData(model) < 0:
            folder = Path(model)
            self._selector.addItem(f"{folder.name} ({folder.parent.name})", model)
        self._selector.currentIndex = self._selector.findData(model)

    def _on_index_changed(self) -> None:
        self._on_chosen(self._selector.currentData)

    def _browse(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self._selector, _("Choose a model folder")):
            self._on_chosen(str(Path(folder).resolve()))
