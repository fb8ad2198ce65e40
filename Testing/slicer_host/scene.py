"""Slicer's real scene and module logics, wired as the desktop application wires them."""

from types import SimpleNamespace

import slicer
import vtk

_LOGICS = {
    "Colors": slicer.vtkSlicerColorLogic,
    "Units": slicer.vtkSlicerUnitsLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "SubjectHierarchy": slicer.vtkSlicerSubjectHierarchyModuleLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "Models": slicer.vtkSlicerModelsLogic,
    "Markups": slicer.vtkSlicerMarkupsLogic,
}
_DISPLAYABLE_MANAGERS = (
    "vtkMRMLCrosshairDisplayableManager",
    "vtkMRMLSegmentationsDisplayableManager2D",
    "vtkMRMLMarkupsDisplayableManager",
)


def create_scene(scratch):
    """Set `slicer.mrmlScene` and `slicer.modules`, and return the application logic."""
    slicer.mrmlScene = scene = slicer.vtkMRMLScene()
    _add_file_access(scene, scratch)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    scene.AddNode(slicer.vtkMRMLCrosshairNode()).SetCrosshairName("default")

    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    (scratch / "share" / "ColorFiles").mkdir(parents=True)
    application.SetHomeDirectory(str(scratch))
    application.SetShareDirectory("share")
    application.SetTemporaryPath(str(scratch))
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    managers = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
    managers.SetMRMLApplicationLogic(application)
    for name in _DISPLAYABLE_MANAGERS:
        managers.RegisterDisplayableManager(name)
    modules = {name.lower(): _core_module(name, kind(), application) for name, kind in _LOGICS.items()}
    slicer.modules = SimpleNamespace(**modules)
    return application


def _core_module(name, logic, application):
    logic.SetMRMLApplicationLogic(application)
    application.SetModuleLogic(name, logic)
    logic.SetMRMLScene(slicer.mrmlScene)
    return SimpleNamespace(logic=lambda: logic)


def _add_file_access(scene, scratch):
    """Reading a scene bundle needs both managers."""
    cache = slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(str(scratch / "cache"))
    scene.SetCacheManager(cache)
    files = slicer.vtkDataIOManager()
    files.SetCacheManager(cache)
    scene.SetDataIOManager(files)
