"""What the scene stores about one CT: the model, the nodes that mark nodules, and the results."""

import json
from dataclasses import dataclass, field
from itertools import count
from typing import Self

import slicer

from NoduleClassifierLib.core.errors import require_format
from NoduleClassifierLib.core.finding import Case
from NoduleClassifierUi.nodes import Node

FORMAT_VERSION = 1
_MODULE = "NoduleClassifier"


@dataclass(frozen=True)
class Source:
    """A markup, or a segmentation with one of its segments. No segment ID means all of them."""

    node: Node
    segment_id: str = ""
    is_own: bool = field(default=False, compare=False)  # the module hides and deletes only what it made


class Reading:
    """A view of a scripted module node. Nodes are held as references, which survive scene imports."""

    def __init__(self, node: Node) -> None:
        self._node = node

    @classmethod
    def all_in_scene(cls) -> list[Self]:
        nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
        own = (node for node in nodes if node.GetAttribute("ModuleName") == _MODULE)
        return [cls(node) for node in own if node.GetParameter("FormatVersion")]

    @classmethod
    def create(cls, ct: Node, model: str) -> Self:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", _MODULE)
        node.SetAttribute("ModuleName", _MODULE)
        node.SetParameter("FormatVersion", str(FORMAT_VERSION))
        node.SetParameter("Model", model)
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
    def model(self) -> str:
        return self._node.GetParameter("Model")

    @model.setter
    def model(self, name: str) -> None:
        """The results are those of the old model, so they go."""
        self._node.UnsetParameter("Case")
        self._node.SetParameter("Model", name)

    @property
    def case(self) -> Case | None:
        stored = self._node.GetParameter("Case")
        return Case.from_json(json.loads(stored)) if stored else None

    @case.setter
    def case(self, case: Case) -> None:
        self._node.SetParameter("Case", json.dumps(case.to_json(with_outlines=True)))

    @property
    def sources(self) -> list[Source]:
        return list(self._sources_by_role().values())

    def add(self, source: Source) -> None:
        """A whole segmentation takes the place of its single segments."""
        sources = self._sources_by_role()
        if source in sources.values() or Source(source.node) in sources.values():
            return
        if not source.segment_id:
            sources = {role: other for role, other in sources.items() if other.node is not source.node}
        role = next(role for n in count(1) if (role := f"Mark{n}") not in sources)
        self._store(sources | {role: source})

    def remove(self, source: Source) -> None:
        self._store({role: other for role, other in self._sources_by_role().items() if other != source})
        if source.is_own and not any(source in other.sources for other in self.all_in_scene()):
            slicer.mrmlScene.RemoveNode(source.node)

    def delete(self) -> None:
        for source in self.sources:
            self.remove(source)
        slicer.mrmlScene.RemoveNode(self._node)

    def _sources_by_role(self) -> dict[str, Source]:
        marks = json.loads(self._node.GetParameter("Marks") or "{}") if self.is_readable else {}
        sources = {
            role: Source(self._node.GetNodeReference(role), **fields) for role, fields in marks.items()
        }
        return {role: source for role, source in sources.items() if source.node}

    def _store(self, sources: dict[str, Source]) -> None:
        for role in self._sources_by_role().keys() - sources.keys():
            self._node.RemoveNodeReferenceIDs(role)
        for role, source in sources.items():
            self._node.SetNodeReferenceID(role, source.node.GetID())
        marks = {role: {"segment_id": one.segment_id, "is_own": one.is_own} for role, one in sources.items()}
        self._node.SetParameter("Marks", json.dumps(marks))


def show_own_marks_of(ct: Node) -> None:
    """Hide the marks that the module made on other CTs."""
    readings = Reading.all_in_scene()
    wanted = [source for reading in readings if reading.ct is ct for source in reading.sources]
    for source in (source for reading in readings for source in reading.sources if source.is_own):
        source.node.SetDisplayVisibility(source in wanted)
