"""Choosing a bundled model or a model folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from NoduleClassifierLib.inference.bundled import CLASSIFIERS, SEGMENTERS
from NoduleClassifierLib.worker.messages import ModelChoice


class ModelChooser:
    """A model is a bundled one's name, or a folder's absolute path."""

    def __init__(self, ui: Any, on_chosen: Callable[[str], None]) -> None:
        self.ui, self._on_chosen = ui, on_chosen
        for selector, bundled in ((ui.modelSelector, CLASSIFIERS), (ui.segmenterSelector, SEGMENTERS)):
            for name in bundled:
                selector.addItem(name, name)
        ui.modelSelector.connect("currentIndexChanged(int)", lambda: on_chosen(ui.modelSelector.currentData))
        ui.segmenterSelector.connect(
            "currentIndexChanged(int)", lambda: on_chosen(ui.segmenterSelector.currentData)
        )
        ui.modelFolderButton.connect("clicked()", self._browse)

    def show(self, models: ModelChoice) -> None:
        ui = self.ui
        for selector, model in (
            (ui.modelSelector, models.classifier),
            (ui.segmenterSelector, models.segmenter),
        ):
            if selector.findData(model) < 0:
                selector.addItem(f"{Path(model).name} ({Path(model).parent.name})", model)
            selector.currentIndex = selector.findData(model)
        ui.segmenterSelector.visible = ui.segmenterLabel.visible = ui.segmenterSelector.count > 1

    def _browse(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.ui.modelSelector, _("Choose a model folder")):
            self._on_chosen(str(Path(folder).resolve()))
