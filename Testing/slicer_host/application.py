"""The main window, `slicer.app`, and the loading of a scripted module."""

import importlib
import os
import shlex
import sys
from types import SimpleNamespace

import slicer
from PySide6.QtWidgets import QApplication, QGridLayout, QScrollArea, QVBoxLayout, QWidget

from slicer_host import packaging, pythonqt, sample_data, scripted_module, widgets
from slicer_host.scene import create_scene
from slicer_host.views import ThreeDView, qMRMLLayoutManager

_PANEL_WIDTH = 420


class qSlicerScriptedLoadableModuleWidget:
    def __init__(self, widget):
        self.self = lambda: widget


class Host:
    """One for each process. `scratch` is a folder that outlives it."""

    def __init__(self, module_file, scratch):
        self.qt_application = QApplication([])
        self.logic = create_scene(scratch)
        self.layout = qMRMLLayoutManager(self.logic)
        self.three_d = ThreeDView(self.logic)
        self.editor = widgets.qMRMLSegmentEditorWidget()
        self._install_stand_ins()
        _put_python_slicer_on_path(scratch)
        self.window, self.panel = self._open_window()
        self.widget = _load_module(module_file, self.panel)
        for slot in self._at_startup:
            slot()

    def select_module(self, name):
        """As in Slicer, another module's turn hides the panel, and with it its buttons' shortcuts."""
        self.panel.setVisible(name == self.widget.moduleName)
        (self.widget.enter if name == self.widget.moduleName else self.widget.exit)()

    def _arrange(self, names):
        views = {name: self.layout.sliceWidget(name).sliceView() for name in self.layout.sliceViewNames()}
        grid, places = self.window.layout(), {name: (0, 1 + n, 3, 1) for n, name in enumerate(names)}
        places = places or {"Red": (0, 1, 3, 1), "Green": (0, 2), "Yellow": (1, 2), "3D": (2, 2)}
        for name, view in (views | {"3D": self.three_d}).items():
            grid.removeWidget(view._canvas)
            if name in places:
                grid.addWidget(view._canvas, *places[name])
            view._canvas.setVisible(name in places)
        grid.setColumnStretch(1, 7 if names else 13)
        grid.setColumnStretch(2, 7)
        self.window.show()
        grid.activate()
        for name in places.keys() & views.keys():
            views[name]._connect()

    def _install_stand_ins(self):
        slicer.util.selectModule = self.select_module
        editor = qSlicerScriptedLoadableModuleWidget(SimpleNamespace(editor=self.editor))
        slicer.modules.segmenteditor = SimpleNamespace(widgetRepresentation=lambda: editor)
        pythonqt.replacements.update(QUiLoader=widgets.ui_loader, QFileDialog=widgets.FileDialog)
        i18n = SimpleNamespace(tr=lambda text: text, translate=lambda context, text: text)
        sys.modules.update(qt=pythonqt, SampleData=sample_data)
        self._at_startup = []
        for name, module in {
            "ScriptedLoadableModule": scripted_module,
            "packaging": packaging,
            "i18n": i18n,
        }.items():
            sys.modules[f"slicer.{name}"] = module
            setattr(slicer, name, module)
        slicer.qSlicerScriptedLoadableModuleWidget = qSlicerScriptedLoadableModuleWidget
        manager = SimpleNamespace(module=lambda name: getattr(slicer.modules, name.lower(), None))
        slicer.app = SimpleNamespace(
            applicationLogic=lambda: self.logic,
            layoutManager=lambda: pythonqt.to_pythonqt(self.layout),
            moduleManager=lambda: manager,
            commandOptions=lambda: SimpleNamespace(noMainWindow=False),
            testingEnabled=lambda: False,
            majorVersion=5,
            minorVersion=12,
            connect=lambda signal, slot: {"startupCompleted()": self._at_startup}[signal].append(slot),
            topLevelWidgets=lambda: pythonqt.to_pythonqt(self.qt_application.topLevelWidgets()),
            setOverrideCursor=lambda cursor: None,
            restoreOverrideCursor=lambda: None,
            processEvents=self.qt_application.processEvents,
        )

    def _open_window(self):
        window, panel = QWidget(), QWidget()
        scrolling = QScrollArea(widgetResizable=True)
        scrolling.setFixedWidth(_PANEL_WIDTH)
        QVBoxLayout(panel).setContentsMargins(0, 0, 0, 0)
        grid = QGridLayout(window)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        scrolling.setWidget(panel)
        grid.addWidget(scrolling, 0, 0, 3, 1)
        window.setObjectName("qSlicerMainWindow")
        window.setGeometry(0, 0, 1400, 880)
        window.setFixedSize(window.size())
        self.window, self.layout._arrange = window, self._arrange
        self._arrange([])
        window.activateWindow()
        self.qt_application.processEvents()
        self.three_d._connect()
        return window, panel


def _put_python_slicer_on_path(scratch):
    launcher = scratch / "bin" / "PythonSlicer"
    launcher.parent.mkdir()
    launcher.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')  # Python is its child
    launcher.chmod(0o755)
    os.environ["PATH"] = f"{launcher.parent}{os.pathsep}{os.environ['PATH']}"


def _load_module(module_file, panel):
    name = module_file.stem
    sys.path.insert(0, str(module_file.parent))  # Slicer adds this folder and no other
    module = importlib.import_module(name)
    description = SimpleNamespace(name=name, path=str(module_file))
    setattr(slicer.modules, name.lower(), description)
    getattr(module, name)(description)
    widget = getattr(module, f"{name}Widget")(pythonqt.to_pythonqt(panel))
    description.widgetRepresentation = lambda: qSlicerScriptedLoadableModuleWidget(widget)
    widget.setup()
    widget.enter()
    return widget
