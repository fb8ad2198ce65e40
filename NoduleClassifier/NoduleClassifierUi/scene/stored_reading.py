"""What the scene stores about one CT: the model, the marks, the reader's notes, and the results."""

import json
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Self

import numpy as np
import slicer

from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import PatientFacts
from NoduleClassifierLib.core.headers import ScanHeaders
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.storage.documents import from_document, require_version, to_document
from NoduleClassifierLib.storage.results import case_document, case_from
from NoduleClassifierLib.worker.messages import ModelChoice
from NoduleClassifierUi.scene.node_headers import stored_files
from NoduleClassifierUi.scene.nodes import Node, read_ct
from NoduleClassifierUi.scene.notes import FollowUpNote, Note

FORMAT_VERSION = 2
_MODULE = "NoduleClassifier"


@dataclass(frozen=True)
class MarkNode:
    """A markup, or a segmentation with one of its segments. No segment ID means all of them."""

    node: Node
    segment_id: str = ""
    is_own: bool = field(default=False, compare=False)  # the module hides and deletes only what it made
    uid: str = field(default_factory=lambda: uuid.uuid4().hex, compare=False)  # imports change node IDs

    def key(self, item: str) -> str:
        """Names one of its nodules, also while that is moved, edited or renamed."""
        return f"{self.uid}/{item}"


class StoredReading:
    """A view of a scripted module node. Nodes are held as references, which survive scene imports."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._parsed: tuple[str, Case | None] = "", None  # the stored case, so that it is parsed once

    @classmethod
    def all_in_scene(cls, known: Sequence[Self] = ()) -> list[Self]:
        """Those that are `known` are used again."""
        nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
        ours = (node for node in nodes if node.GetAttribute("ModuleName") == _MODULE)
        by_node = {reading._node: reading for reading in known}
        return [by_node.get(node) or cls(node) for node in ours if node.GetParameter("FormatVersion")]

    @classmethod
    def create(cls, ct: Node, models: ModelChoice) -> Self:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", _MODULE)
        node.SetAttribute("ModuleName", _MODULE)
        node.SetParameter("FormatVersion", str(FORMAT_VERSION))
        node.SetParameter("Model", models.classifier)
        node.SetParameter("Segmenter", models.segmenter)
        node.SetParameter("Files", json.dumps(stored_files(ct)))
        with suppress(InputError):
            if headers := read_ct(ct).headers:
                node.SetParameter("Headers", json.dumps(to_document(headers.without_names())))
        node.SetNodeReferenceID("CT", ct.GetID())
        return cls(node)

    @property
    def is_readable(self) -> bool:
        """One of a newer format is left exactly as it is. Version 2 only adds to version 1."""
        return self._node.GetParameter("FormatVersion") in map(str, range(1, FORMAT_VERSION + 1))

    def require_readable(self) -> None:
        stored = {"format_version": int(self._node.GetParameter("FormatVersion"))}
        require_version(stored, FORMAT_VERSION, "The scene's reading")

    @property
    def ct(self) -> Node:
        return self._node.GetNodeReference("CT")

    def scan(self) -> Volume:
        """Its CT.

        A saved scene has a copy without DICOM headers, so the reading keeps those that decide a result.
        """
        ct, kept = read_ct(self.ct), from_document(self._read("Headers"), ScanHeaders)
        if ct.headers and ct.headers.series_uid:
            return ct
        return replace(ct, headers=replace(kept, patient_id=ct.headers.patient_id if ct.headers else ""))

    @property
    def files(self) -> list[str]:
        """Those that the CT was first read from. A saved scene has a copy of its own."""
        return self._read("Files") or []

    @property
    def models(self) -> ModelChoice:
        return ModelChoice(
            self._node.GetParameter("Model"), self._node.GetParameter("Segmenter") or ModelChoice.segmenter
        )

    @models.setter
    def models(self, models: ModelChoice) -> None:
        """The results are those of the old models, so they go."""
        self._node.UnsetParameter("Case")
        self._write("Model", models.classifier)
        self._write("Segmenter", models.segmenter)

    @property
    def case(self) -> Case | None:
        """The findings as the worker gave them. Names and facts are in the `notes`."""
        text = self._node.GetParameter("Case") if self.is_readable else ""
        if self._parsed[0] != text:
            self._parsed = text, case_from(json.loads(text)) if text else None
        return self._parsed[1]

    @case.setter
    def case(self, case: Case) -> None:
        self._parsed = json.dumps(case_document(case, with_outlines=True)), case
        self._write("Case", self._parsed[0])

    @property
    def patient(self) -> PatientFacts:
        return PatientFacts(**self._read("Patient"))

    @patient.setter
    def patient(self, facts: PatientFacts) -> None:
        self._write("Patient", json.dumps(facts.given()))

    @property
    def min_score(self) -> float | None:
        """From which suggestions are shown. There is none until the CT has been searched."""
        return float(text) if (text := self._node.GetParameter("MinScore")) else None

    @min_score.setter
    def min_score(self, score: float) -> None:
        self._write("MinScore", str(score))

    @property
    def earlier_ct(self) -> Node:
        return self._node.GetNodeReference("EarlierCT")

    @property
    def follow_up(self) -> FollowUpNote | None:
        if not (self.earlier_ct and (stored := self._read("FollowUp"))):
            return None
        note = from_document(stored, FollowUpNote)
        with suppress(InputError):
            return (
                note
                if np.allclose(note.placement, placement_of(self.ct, self.earlier_ct), atol=0.01)
                else None
            )
        return None

    def set_follow_up(self, earlier_ct: Node, note: FollowUpNote) -> None:
        self._node.SetNodeReferenceID("EarlierCT", earlier_ct.GetID())
        self._write("FollowUp", json.dumps(to_document(note)))

    @property
    def notes(self) -> dict[str, Note]:
        return from_document(self._read("Notes"), dict[str, Note])

    @notes.setter
    def notes(self, notes: dict[str, Note]) -> None:
        self._write("Notes", json.dumps(to_document(notes)))

    @property
    def sources(self) -> list[MarkNode]:
        return list(self._sources_by_role().values())

    def note(self, key: str, **changes: Any) -> None:
        notes = self.notes
        self.notes = notes | {key: replace(notes.get(key, Note()), **changes)}

    def add(self, source: MarkNode) -> None:
        """A whole segmentation takes the place of its single segments. Removed nodules come back."""
        sources = self._sources_by_role()
        if same_node := [other for other in sources.values() if other.node is source.node]:
            source = replace(source, uid=same_node[0].uid)
            for key in self.notes:
                uid, _, item = key.partition("/")
                if uid == source.uid and source.segment_id in ("", item):
                    self.note(key, removed=False)
        if source in sources.values() or MarkNode(source.node) in sources.values():
            return
        if not source.segment_id:
            sources = {role: other for role, other in sources.items() if other.node is not source.node}
        role = next(role for n in count(1) if (role := f"Mark{n}") not in sources)
        self._store(sources | {role: source})

    def exchange(self, old: MarkNode, old_key: str, new: MarkNode, new_key: str) -> None:
        """The new mark takes over a nodule's notes and pairs, and the place of a mark of the module's."""
        self.notes |= {new_key: self.notes.get(old_key, Note())}
        for reading in self.all_in_scene():
            for key in (key for key, note in reading.notes.items() if note.pair == old_key):
                reading.note(key, pair=new_key)
        if old.is_own:
            self._store(
                {role: new if source == old else source for role, source in self._sources_by_role().items()}
            )
            self.remove(old)
        else:
            self.add(new)
            self.note(old_key, removed=True)

    def remove(self, source: MarkNode) -> None:
        self._store({role: other for role, other in self._sources_by_role().items() if other != source})
        in_use = any(used.node is source.node for other in self.all_in_scene() for used in other.sources)
        holds_more = source.segment_id and source.node.GetSegmentation().GetNumberOfSegments() > 1
        if source.is_own and not in_use and not holds_more:
            slicer.mrmlScene.RemoveNode(source.node)

    def delete(self) -> None:
        for source in self.sources:
            self.remove(source)
        slicer.mrmlScene.RemoveNode(self._node)

    def _write(self, parameter: str, text: str) -> None:
        self._node.SetParameter("FormatVersion", str(FORMAT_VERSION))
        self._node.SetParameter(parameter, text)

    def _read(self, parameter: str) -> Any:
        return json.loads(self._node.GetParameter(parameter) or "{}") if self.is_readable else {}

    def _sources_by_role(self) -> dict[str, MarkNode]:
        marks = self._read("Marks")
        sources = {
            role: MarkNode(self._node.GetNodeReference(role), **fields) for role, fields in marks.items()
        }
        return {role: source for role, source in sources.items() if source.node}

    def _store(self, sources: dict[str, MarkNode]) -> None:
        for role in self._sources_by_role().keys() - sources.keys():
            self._node.RemoveNodeReferenceIDs(role)
        for role, source in sources.items():
            self._node.SetNodeReferenceID(role, source.node.GetID())
        marks = {
            role: {"segment_id": source.segment_id, "is_own": source.is_own, "uid": source.uid}
            for role, source in sources.items()
        }
        self._node.SetParameter("Marks", json.dumps(marks))
        kept = tuple(source.key("") for source in sources.values())
        self.notes = {key: note for key, note in self.notes.items() if key.startswith(kept)}


def placement_of(*cts: Node) -> tuple[float, ...]:
    return tuple(np.ravel([np.sort(read_ct(ct).grid.corners(), axis=0) for ct in cts]).round(3).tolist())


def show_own_marks(wanted: Collection[MarkNode]) -> None:
    """Hide the marks that the module made on other CTs, and suggestions that are not listed."""
    readings = StoredReading.all_in_scene()
    for source in (source for reading in readings for source in reading.sources if source.is_own):
        source.node.SetDisplayVisibility(source in wanted)
