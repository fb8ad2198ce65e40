"""Stand-ins for the Slicer and CTK widgets of the panel, and for the file dialog."""

import slicer
from PySide6.QtCore import Property, Signal
from PySide6.QtUiTools import QUiLoader
from PySide6.QtWidgets import QComboBox, QGroupBox, QHBoxLayout, QWidget


def _stored(kind, name, default):
    return Property(
        kind,
        lambda self: vars(self).get(f"_{name}", default),
        lambda self, value: vars(self).update({f"_{name}": value}),
    )


class qMRMLWidget(QWidget):
    pass


class ctkCollapsibleButton(QGroupBox):
    _BAR_PX = 22

    def _collapse(self, collapsed):
        self.setMaximumHeight(self._BAR_PX if collapsed else 10000)

    text = Property(str, QGroupBox.title, QGroupBox.setTitle)
    collapsed = Property(bool, lambda self: self.maximumHeight() == self._BAR_PX, _collapse)


class qMRMLSegmentEditorWidget:
    """It only records what it is told to edit."""

    def setSegmentationNode(self, node):
        self.segmentation = node

    def setSourceVolumeNode(self, node):
        self.source = node

    def setCurrentSegmentID(self, segmentID):
        self.segment_id = segmentID

    def setActiveEffectByName(self, effectName):
        self.effect = effectName


class qMRMLNodeComboBox(QWidget):
    """Like the real one it is no QComboBox, and it chooses the first node unless 'None' is allowed."""

    currentNodeChanged = Signal(object)
    nodeActivated = Signal(object)
    nodeTypes = _stored("QStringList", "nodeTypes", [])
    showChildNodeTypes = _stored(bool, "showChildNodeTypes", True)
    noneEnabled = _stored(bool, "noneEnabled", False)
    addEnabled = _stored(bool, "addEnabled", True)
    removeEnabled = _stored(bool, "removeEnabled", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._current, self._nodes = None, []
        self._box = QComboBox()
        self._box.activated.connect(self._on_pick)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._box)

    def setMRMLScene(self, scene):
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, self._list_nodes)
        scene.AddObserver(scene.EndImportEvent, self._after_import)
        self._list_nodes()

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        self._box.setCurrentIndex(self._nodes.index(node) if node in self._nodes else -1)
        if node is not self._current:
            self._current = node
            self.currentNodeChanged.emit(node)

    def _on_pick(self, index):
        self.setCurrentNode(self._nodes[index])
        self.nodeActivated.emit(self._current)

    def _after_import(self, *_):
        """The real model drops and rebuilds its rows, and so forgets the choice."""
        self.setCurrentNode(None)
        self._list_nodes()

    def _list_nodes(self, *_):
        if slicer.mrmlScene.IsImporting():
            return
        self._nodes = [None] * self.noneEnabled + [
            node
            for kind in self.nodeTypes
            for node in slicer.util.getNodesByClass(kind)
            if not node.GetHideFromEditors() and (self.showChildNodeTypes or node.GetClassName() == kind)
        ]
        self._box.clear()
        self._box.addItems([node.GetName() if node else "None" for node in self._nodes])
        self.setCurrentNode(self._current if self._current in self._nodes else next(iter(self._nodes), None))


class FileDialog:
    """PythonQt returns the path alone, where PySide returns a pair."""

    answer = ""

    @classmethod
    def getOpenFileName(cls, parent, caption, folder, kinds):
        return cls.answer

    @classmethod
    def getExistingDirectory(cls, parent, caption):
        return cls.answer


def ui_loader():
    loader = QUiLoader()
    for widget in (qMRMLWidget, ctkCollapsibleButton, qMRMLNodeComboBox):
        loader.registerCustomWidget(widget)
    return loader
