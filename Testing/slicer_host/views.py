"""Views that Slicer's own code draws and steers, behind stand-ins for their Qt classes."""

from types import SimpleNamespace
from xml.etree import ElementTree

import slicer
import vtk
import vtkmodules.qt
from PySide6.QtCore import Property, QObject, QTimer, Signal

vtkmodules.qt.PyQtImpl = "PySide6"
from vtkmodules.qt.QVTKRenderWindowInteractor import QVTKRenderWindowInteractor  # noqa: E402

ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


class qMRMLSliceView:
    def __init__(self, logic):
        self._logic = logic
        self._canvas = QVTKRenderWindowInteractor()
        self._timer = QTimer(singleShot=True, interval=0)
        self._timer.timeout.connect(self.forceRender)

    def _connect(self):
        """Once the canvas is on the screen."""
        if hasattr(self, "_managers"):
            return self.forceRender()
        window = self.renderWindow()
        window.SetMultiSamples(0)
        renderer = vtk.vtkRenderer()
        renderer.GetActiveCamera().SetParallelProjection(True)
        window.AddRenderer(renderer)
        self._image = vtk.vtkActor2D(mapper=vtk.vtkImageMapper(color_window=255, color_level=127.5))
        self._image.GetProperty().SetDisplayLocationToBackground()
        renderer.AddViewProp(self._image)

        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), renderer)
        self._managers.SetMRMLDisplayableNode(self._logic.GetSliceNode())
        interactor = window.GetInteractor()
        interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._mouse = slicer.vtkMRMLSliceViewInteractorStyle()
        self._mouse.SetSliceLogic(self._logic)
        self._mouse.SetDisplayableManagers(self._managers)
        self._mouse.SetInteractor(interactor)
        interactor.Initialize()
        self._managers.AddObserver("UpdateEvent", self._on_change)
        self._logic.AddObserver("ModifiedEvent", self._on_change)
        return self.forceRender()

    def _on_change(self, caller, event):
        self.scheduleRender()

    def renderWindow(self):
        return self._canvas.GetRenderWindow()

    def scheduleRender(self):
        self._timer.start()

    def forceRender(self):
        size = self._canvas.size().toTuple()
        if self._logic.GetSliceNode().GetDimensions()[:2] != size:
            self._logic.ResizeSliceNode(*size)
        pixels = self._logic.GetImageDataConnection()
        self._image.GetMapper().SetInputConnection(pixels)
        self._image.SetVisibility(pixels is not None)
        self.renderWindow().Render()


class ThreeDView:
    """It shows model nodes through the scene's camera, and takes no input."""

    def __init__(self, application):
        self._application, self._canvas = application, QVTKRenderWindowInteractor()
        self._timer = QTimer(singleShot=True, interval=0)
        self._timer.timeout.connect(self._canvas.GetRenderWindow().Render)

    def _connect(self):
        self._logic = slicer.vtkMRMLViewLogic()
        self._logic.SetMRMLScene(slicer.mrmlScene)
        view, renderer = self._logic.AddViewNode("1"), vtk.vtkRenderer(background=(0.45, 0.47, 0.7))
        view.SetMappedInLayout(True)
        self._canvas.GetRenderWindow().SetMultiSamples(0)
        self._canvas.GetRenderWindow().AddRenderer(renderer)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        factory.SetMRMLApplicationLogic(self._application)
        for name in ("vtkMRMLCameraDisplayableManager", "vtkMRMLModelDisplayableManager"):
            factory.RegisterDisplayableManager(name)
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(factory, renderer)
        self._managers.SetMRMLDisplayableNode(view)
        self._managers.AddObserver("UpdateEvent", lambda caller, event: self._timer.start())


class qMRMLSliceWidget:
    def __init__(self, name, application):
        self._logic = slicer.vtkMRMLSliceLogic()
        self._logic.SetMRMLApplicationLogic(application)
        self._logic.SetMRMLScene(slicer.mrmlScene)
        node = self._logic.AddSliceNode(name)
        node.SetDefaultOrientation(ORIENTATIONS.get(name, "Axial"))
        node.SetOrientationToDefault()
        node.SetMappedInLayout(True)
        application.GetSliceLogics().AddItem(self._logic)
        self._view = qMRMLSliceView(self._logic)

    def sliceLogic(self):
        return self._logic

    def sliceView(self):
        return self._view

    def mrmlSliceNode(self):
        return self._logic.GetSliceNode()

    def mrmlSliceCompositeNode(self):
        return self._logic.GetSliceCompositeNode()


class qMRMLLayoutManager(QObject):
    layoutChanged = Signal(int)

    def __init__(self, application):
        super().__init__()
        self._application = application
        self._widgets = {name: qMRMLSliceWidget(name, application) for name in ORIENTATIONS}
        self._node = slicer.vtkMRMLLayoutNode()
        self._layout = self._node.SlicerLayoutFourUpView
        self._arrange = lambda names: None  # the window's; no names mean the usual four views

    layout = Property(int, lambda self: self._layout)

    def layoutLogic(self):
        return SimpleNamespace(GetLayoutNode=lambda: self._node)

    def setLayout(self, layout):
        """A layout of the module's own is taken for one row of slice views."""
        description = ElementTree.fromstring(self._node.GetLayoutDescription(layout) or "<layout/>")
        views = {view.get("singletontag"): view for view in description.iter("view")}
        for name in views.keys() - self._widgets.keys():
            self._widgets[name] = qMRMLSliceWidget(name, self._application)
            self._widgets[name].mrmlSliceNode().SetViewGroup(
                int(views[name].find("*[@name='viewgroup']").text)
            )
        for name, widget in self._widgets.items():
            widget.mrmlSliceNode().SetMappedInLayout(name in (views or ORIENTATIONS))
        self._layout = layout
        self._arrange(list(views))
        self.layoutChanged.emit(layout)

    def sliceViewNames(self):
        return tuple(self._widgets)

    def sliceWidget(self, name):
        return self._widgets.get(name)

    def mrmlSliceLogics(self):
        return self._application.GetSliceLogics()
