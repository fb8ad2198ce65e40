"""The button that follows up an earlier CT, and the switch for seeing both side by side."""

from collections.abc import Callable
from typing import Any

import numpy as np

from NoduleClassifierUi.panel.facts_tabs import UserAction
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.follow_up import earlier_cts
from NoduleClassifierUi.scene.nodes import Node
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.views.navigation import key_position
from NoduleClassifierUi.views.side_by_side import SideBySide
from NoduleClassifierUi.worker.exam_jobs import follow_up_job
from NoduleClassifierUi.worker.scoring import Scoring


class FollowUpRow:
    def __init__(
        self,
        ui: Any,
        store: SceneStore,
        scoring: Scoring,
        user_action: UserAction,
        get_ready: Callable[[], None],
    ) -> None:
        self.ui, self._store, self._scoring, self._user_action = ui, store, scoring, user_action
        self._get_ready, self.views = get_ready, SideBySide()
        self._listed: list[tuple[Node, str]] = []
        ui.followButton.connect("clicked()", self._on_follow)
        ui.sideBySideBox.connect("clicked(bool)", self._on_side_by_side)

    def show(self, message: str) -> None:
        ui, cts = self.ui, [(ct, ct.GetName()) for ct in earlier_cts(self._store)]
        if cts != self._listed:
            self._listed = cts
            ui.earlierSelector.clear()
            ui.earlierSelector.addItems([name for _ct, name in cts])
        ui.followRow.visible = bool(cts)
        ui.followButton.enabled = not (self._scoring.job or self._store.problem)
        ui.sideBySideBox.checked = self.views.is_on
        ui.onePersonBox.visible = ui.onePersonBox.checked or "same_patient" in message

    def earlier_ct(self, entry: Entry | None) -> Node:
        listed = self._listed[self.ui.earlierSelector.currentIndex][0] if self._listed else None
        return (entry and entry.earlier_ct) or listed

    def update_views(self, entry: Entry | None) -> None:
        if not self._listed:
            self.views.switch(on=False)
        finding, reading = entry and entry.finding, self._store.reading
        present = key_position(finding) if finding else None
        earlier = key_position(entry.earlier) if entry and entry.earlier else None
        if earlier is None and present is not None and reading and (follow_up := reading.follow_up):
            earlier = np.round(follow_up.registration.reversed().moved(present), 2)
        self.views.show(self.earlier_ct(entry), earlier, present)

    def _on_follow(self) -> None:
        with self._user_action():
            self._get_ready()
            same_patient = self.ui.onePersonBox.checked
            self._scoring.start(follow_up_job(self._store, self.earlier_ct(None), same_patient=same_patient))
            self.views.switch(on=True)

    def _on_side_by_side(self, on: bool) -> None:
        with self._user_action():
            self.views.switch(on=on)
