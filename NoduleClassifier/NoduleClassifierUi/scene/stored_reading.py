"""What the scene stores about one CT: the model, the marks, the reader's notes, and the results."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from typing import Any, Self

import slicer

from NoduleClassifierLib.core.errors import require_format
from NoduleClassifierLib.core.facts import NoduleFacts, PatientFacts
from NoduleClassifierLib.core.finding import Case
from NoduleClassifierUi.scene.nodes import Node, stored_files

FORMAT_VERSION = 1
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


@dataclass(frozen=True)
class Note:
    """What the reader has said about one nodule. It is kept here, and not in the user's nodes."""

    name: str = ""
    removed: bool = False
    facts: NoduleFacts = field(default_factory=NoduleFacts)
    sized_on: str = ""  # the digest of the mark whose sizes `facts` corrects
    pair: str = ""  # the key of the same nodule on an earlier CT
    days: int | None = None  # since then


class StoredReading:
    """A view of a scripted module node. Nodes are held as references, which survive scene imports."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._parsed: tuple[str, Case | None] = "", None  # the stored case, so that it is parsed once

    @classmethod
    def all_in_scene(cls, known: Sequence[Self] = ()) -> list[Self]:
        """Those that are `known` are used again."""
        nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
        own = (node for node in nodes if node.GetAttribute("ModuleName") == _MODULE)
        by_node = {reading._node: reading for reading in known}
        return [by_node.get(node) or cls(node) for node in own if node.GetParameter("FormatVersion")]

    @classmethod
    def create(cls, ct: Node, model: str) -> Self:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", _MODULE)
        node.SetAttribute("ModuleName", _MODULE)
        node.SetParameter("FormatVersion", str(FORMAT_VERSION))
        node.SetParameter("Model", model)
        node.SetParameter("Files", json.dumps(stored_files(ct)))
        node.SetNodeReferenceID("CT", ct.GetID())
        return cls(node)

    @property
    def is_readable(self) -> bool:
        """One of a newer format is left exactly as it is."""
        return self._node.GetParameter("FormatVersion") == str(FORMAT_VERSION)

    def require_readable(self) -> None:
        require_format(int(self._node.GetParameter("FormatVersion")), FORMAT_VERSION, "The scene's reading")

    @property
    def ct(self) -> Node:
        return self._node.GetNodeReference("CT")

    @property
    def files(self) -> list[str]:
        """Those that the CT was first read from. A saved scene has a copy of its own."""
        return self._read("Files") or []

    @property
    def model(self) -> str:
        return self._node.GetParameter("Model")

    @model.setter
    def model(self, name: str) -> None:
        """The results are those of the old model, so they go."""
        self._node.UnsetParameter("Case")
        self._node.SetParameter("Model", name)

    @property
    def case(self) -> Case | None:
        text = self._node.GetParameter("Case") if self.is_readable else ""
        if self._parsed[0] != text:
            self._parsed = text, Case.from_json(json.loads(text)) if text else None
        return self._parsed[1]

    @case.setter
    def case(self, case: Case) -> None:
        if case != self.case:
            self._parsed = json.dumps(case.to_json(with_outlines=True)), case
            self._node.SetParameter("Case", self._parsed[0])

    @property
    def patient(self) -> PatientFacts:
        return PatientFacts(**self._read("Patient"))

    @patient.setter
    def patient(self, facts: PatientFacts) -> None:
        self._node.SetParameter("Patient", json.dumps(facts.to_json()))

    @property
    def notes(self) -> dict[str, Note]:
        return {
            key: Note(**own | {"facts": NoduleFacts.from_json(own["facts"])})
            for key, own in self._read("Notes").items()
        }

    @notes.setter
    def notes(self, notes: dict[str, Note]) -> None:
        self._node.SetParameter("Notes", json.dumps({key: asdict(note) for key, note in notes.items()}))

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
            self._store({role: new if one == old else one for role, one in self._sources_by_role().items()})
            self.remove(old)
        else:
            self.add(new)
            self.note(old_key, removed=True)

    def remove(self, source: MarkNode) -> None:
        self._store({role: other for role, other in self._sources_by_role().items() if other != source})
        in_use = any(one.node is source.node for other in self.all_in_scene() for one in other.sources)
        holds_more = source.segment_id and source.node.GetSegmentation().GetNumberOfSegments() > 1
        if source.is_own and not in_use and not holds_more:
            slicer.mrmlScene.RemoveNode(source.node)

    def delete(self) -> None:
        for source in self.sources:
            self.remove(source)
        slicer.mrmlScene.RemoveNode(self._node)

    def _read(self, parameter: str) -> Any:
        return json.loads(self._node.GetParameter(parameter) or "{}") if self.is_readable else {}

    def _sources_by_role(self) -> dict[str, MarkNode]:
        marks = self._read("Marks")
        sources = {role: MarkNode(self._node.GetNodeReference(role), **own) for role, own in marks.items()}
        return {role: source for role, source in sources.items() if source.node}

    def _store(self, sources: dict[str, MarkNode]) -> None:
        for role in self._sources_by_role().keys() - sources.keys():
            self._node.RemoveNodeReferenceIDs(role)
        for role, source in sources.items():
            self._node.SetNodeReferenceID(role, source.node.GetID())
        marks = {
            role: {"segment_id": one.segment_id, "is_own": one.is_own, "uid": one.uid}
            for role, one in sources.items()
        }
        self._node.SetParameter("Marks", json.dumps(marks))
        kept = tuple(source.key("") for source in sources.values())
        self.notes = {key: note for key, note in self.notes.items() if key.startswith(kept)}


def show_own_marks_of(ct: Node) -> None:
    """Hide the marks that the module made on other CTs."""
    readings = StoredReading.all_in_scene()
    wanted = [source for reading in readings if ct and reading.ct is ct for source in reading.sources]
    for source in (source for reading in readings for source in reading.sources if source.is_own):
        source.node.SetDisplayVisibility(source in wanted)
