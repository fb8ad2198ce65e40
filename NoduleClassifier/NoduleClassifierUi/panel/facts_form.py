"""A row for each fact: a list to choose from, or a field for a number."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import qt
from slicer.i18n import tr as _

from NoduleClassifierLib.core.facts import NoduleFacts, PatientFacts


class FactsForm:
    """`rows` has each fact's label and tooltip. `on_change` gets its name and its value, parsed."""

    def __init__(
        self,
        parent: Any,
        kind: type[PatientFacts | NoduleFacts],
        rows: Mapping[str, tuple[str, str]],
        words: Mapping[str | bool, str],
        on_change: Callable[[str, Any], None],
    ) -> None:
        self._kind, self._on_change = kind, on_change
        self._choices = {name: kind.askable()[name].get("choices") for name in rows}
        self.fields: dict[str, Any] = {}
        self._labels: dict[str, Any] = {}
        layout = qt.QGridLayout(parent)  # a form layout would keep the gaps of hidden rows
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(2)
        layout.setColumnStretch(1, 1)
        for row, (name, (label, tip)) in enumerate(rows.items()):
            self._labels[name], self.fields[name] = qt.QLabel(label), self._field(name, words)
            for column, widget in enumerate((self._labels[name], self.fields[name])):
                widget.toolTip = tip
                layout.addWidget(widget, row, column)

    def show(
        self,
        facts: PatientFacts | NoduleFacts,
        hidden: Collection[str],
        missing: Collection[str],
        otherwise: Mapping[str, str],
    ) -> None:
        """`otherwise` says what counts while a fact is not given."""
        for name, field in self.fields.items():
            value, blank = getattr(facts, name), otherwise.get(name, _("not given"))
            field.visible = self._labels[name].visible = name not in hidden
            self._labels[name].styleSheet = "font-weight: bold" if name in missing else ""
            field.blockSignals(True)
            if choices := self._choices[name]:
                field.setItemText(0, blank)
                field.currentIndex = (None, *choices).index(value)
            else:
                field.placeholderText = blank
                if not field.modified:  # the reader is typing
                    field.text = "" if value is None else f"{value:g}"
            field.blockSignals(False)

    def _field(self, name: str, words: Mapping[str | bool, str]) -> Any:
        if choices := self._choices[name]:
            field = qt.QComboBox()
            field.addItems(["", *(words.get(choice, choice) for choice in choices)])
            field.connect("currentIndexChanged(int)", lambda n: self._on_change(name, (None, *choices)[n]))
        else:
            field = qt.QLineEdit()
            field.connect("editingFinished()", lambda: self._on_typed(name))
        return field

    def _on_typed(self, name: str) -> None:
        field = self.fields[name]
        if field.modified:
            field.modified = False
            self._on_change(name, self._kind.parse(name, field.text) if field.text.strip() else None)
