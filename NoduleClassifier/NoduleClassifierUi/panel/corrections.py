"""Correcting the chosen nodule's outline: Ctrl-click, undo, tighter or looser, and confirming it."""

from dataclasses import replace
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Mask
from NoduleClassifierLib.core.volume import Position, as_position
from NoduleClassifierUi.panel.facts_tabs import UserAction
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.nodes import read_ct, shows, view_to_lps
from NoduleClassifierUi.scene.notes import Adjustments, Correction
from NoduleClassifierUi.scene.store import SceneStore

_BEFORE_SLICERS_TOOLS = 10.0  # an observer's priority
_STILL_PX = 3  # Ctrl with a drag is Slicer's way to blend two volumes
_FARTHEST_MM = 25.0  # from the outline


class Corrections:
    def __init__(self, ui: Any, store: SceneStore, user_action: UserAction) -> None:
        self.ui, self._store, self._user_action = ui, store, user_action
        self._entry: Entry | None = None
        self._watched: dict[
            Any, tuple[str, list[int]]
        ] = {}  # by interactor: its view's name, and the observers
        self._pressed_at: tuple[int, int] | None = None
        self._is_active = False
        ui.undoButton.connect("clicked()", self._undo)
        ui.tightnessSlider.connect("valueChanged(int)", self._on_tightness)
        ui.confirmBox.connect("clicked(bool)", lambda is_on: self._adjust(confirmed=is_on))

    def show(self, entry: Entry | None, *, is_active: bool) -> None:
        ui, self._entry, self._is_active = self.ui, entry, is_active
        adjustments, mark = self._adjustments(), entry and entry.mark.mark
        ui.correctionRow.visible = bool(mark and mark.takes_corrections)
        ui.undoButton.enabled = bool(adjustments.corrections)
        ui.tightnessSlider.blockSignals(True)
        ui.tightnessSlider.value = round(adjustments.tightness * ui.tightnessSlider.maximum)
        ui.tightnessSlider.blockSignals(False)
        ui.confirmBox.checked = adjustments.confirmed
        # The finder's and the follow-up's points are scored as if confirmed, which is not the reader's word.
        is_readers = bool(entry and entry.note.finder_score is None and not entry.note.sighting)
        ui.confirmBox.visible = is_readers and (
            adjustments.confirmed or bool(entry and entry.finding and entry.finding.is_in_doubt)
        )
        self._watch_views()

    def close(self) -> None:
        for interactor, (_name, tags) in self._watched.items():
            for tag in tags:
                interactor.RemoveObserver(tag)
        self._watched = {}

    def correct_at(self, position: Position) -> None:
        """A place in the outline is taken out of it, and one outside is taken in."""
        with self._user_action():
            if not (entry := self._entry) or entry.waiting:
                return
            if not (entry.mark.mark and entry.mark.mark.takes_corrections):
                raise InputError(
                    _("Ctrl-click corrects a clicked nodule. For this one, press 'Edit outline'.")
                )
            outline = entry.finding and entry.finding.outline
            places = (
                outline.grid.to_lps(np.argwhere(outline.voxels)) if outline else entry.mark.mark.anchors()
            )
            if np.linalg.norm(places - position, axis=-1).min() > _FARTHEST_MM:
                raise InputError(
                    _("That is far from '{name}'. Choose the nodule to correct first.").format(
                        name=entry.name
                    )
                )
            correction = Correction(position, is_inside=not (outline and Mask(outline).covers(position)))
            voxel_mm = float(np.linalg.norm(read_ct(self._store.ct).grid.spacing[1:]))
            self._store.adjust(entry, self._adjustments().with_correction(correction, voxel_mm))

    def _adjustments(self) -> Adjustments:
        mark = self._entry and self._entry.mark.mark
        return self._entry.note.adjustments.for_mark(mark) if self._entry and mark else Adjustments()

    def _adjust(self, **changes: Any) -> None:
        with self._user_action():
            if self._entry:
                self._store.adjust(self._entry, replace(self._adjustments(), **changes))

    def _undo(self) -> None:
        self._adjust(corrections=self._adjustments().corrections[:-1])

    def _on_tightness(self, step: int) -> None:
        self._adjust(tightness=step / self.ui.tightnessSlider.maximum)

    def _watch_views(self) -> None:
        layout = slicer.app.layoutManager()
        for name in layout.sliceViewNames() if layout else ():
            interactor = layout.sliceWidget(name).sliceView().renderWindow().GetInteractor()
            if interactor not in self._watched:
                events = (vtk.vtkCommand.LeftButtonPressEvent, vtk.vtkCommand.LeftButtonReleaseEvent)
                tags = [
                    interactor.AddObserver(event, self._on_button, _BEFORE_SLICERS_TOOLS) for event in events
                ]
                self._watched[interactor] = name, tags

    def _on_button(self, interactor: Any, event: str) -> None:
        pixel, pressed_at = interactor.GetEventPosition(), self._pressed_at
        is_ours = (
            self._is_active
            and interactor.GetControlKey()
            and not (interactor.GetAltKey() or interactor.GetShiftKey())
        )
        self._pressed_at = pixel if is_ours and event == "LeftButtonPressEvent" else None
        if (
            is_ours
            and event == "LeftButtonReleaseEvent"
            and pressed_at
            and np.abs(np.subtract(pixel, pressed_at)).max() <= _STILL_PX
        ):
            widget = slicer.app.layoutManager().sliceWidget(self._watched[interactor][0])
            if shows(widget.sliceLogic(), self._store.ct):
                self.correct_at(
                    as_position((view_to_lps(widget.mrmlSliceNode()) @ [*pixel, 0, 1])[:3].round(3))
                )
