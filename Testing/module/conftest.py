"""Slicer and the module can be imported only once the host runs, so tests import them inside."""

import sys

import pytest

from slicer_host.display import missing_parts, virtual_display
from support import ROOT, require


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    missing = missing_parts()
    require(not missing, f"The Slicer test host lacks {', '.join(missing)}.")
    with virtual_display():
        from slicer_host.application import Host

        host = Host(ROOT / "NoduleClassifier" / "NoduleClassifier.py", tmp_path_factory.mktemp("host"))
        yield host
        host.widget.cleanup()


@pytest.fixture
def slicer(host):
    return sys.modules["slicer"]


@pytest.fixture
def panel(host, slicer, capfd):
    """The panel over an empty scene. Slicer swallows exceptions in slots and observers, so look for them."""
    panel = host.widget.panel
    host.select_module("NoduleClassifier")
    slicer.mrmlScene.Clear()
    panel.ui.modelSelector.currentIndex = 0
    panel.ui.tabs.currentIndex, panel.ui.existingSection.collapsed = 0, True
    del panel.scoring.classifiers[3:]
    yield panel
    panel.placing.stop()
    assert "Traceback" not in capfd.readouterr().err


@pytest.fixture
def logic(host):
    return host.widget.logic


@pytest.fixture
def user(host):
    from slicer_host.user import User

    return User(host)


@pytest.fixture
def results(panel):
    """A function that waits for the worker, and returns the findings."""
    from NoduleClassifierUi.self_test import wait_for_results

    def wait():
        wait_for_results(panel)
        return [entry.finding for entry in panel.store.entries]

    return wait


@pytest.fixture
def ct(panel):
    from NoduleClassifierUi.scene.sample import add_phantom

    node = add_phantom()
    panel.ui.ctSelector.setCurrentNode(node)
    return node


@pytest.fixture
def classify_node(panel):
    def press(node):
        panel.ui.markSelector.setCurrentNode(node)
        panel.ui.classifyButton.click()
        return node

    return press


@pytest.fixture
def points(slicer, classify_node):
    """A function that makes a point list of the user's from LPS positions, and classifies it."""

    def add(*positions):
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "F")
        for x, y, z in positions:
            node.AddControlPoint([-x, -y, z])
        node.SetDisplayVisibility(False)
        return classify_node(node)

    return add
