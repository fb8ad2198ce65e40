from __future__ import annotations  # an older Slicer must get far enough to say so

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

if TYPE_CHECKING:
    from NoduleClassifierLib.core.case import Case
    from NoduleClassifierLib.core.facts import PatientFacts

_OLDEST_SLICER = (5, 12)
# Once installed, the library lies beside this file. In a checkout it is one level up.
_HERE = Path(__file__).resolve().parent
if not (_HERE / "NoduleClassifierLib").is_dir() and str(_HERE.parent) not in sys.path:
    sys.path.append(str(_HERE.parent))


class NoduleClassifier(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("Nodule Classifier")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Quantification")]
        parent.dependencies = ["Markups", "Models", "SegmentEditor", "Segmentations"]
        parent.contributors = ["The NoduleClassifier project"]
        parent.helpText = _(
            "Choose a chest CT, and find its nodules, click one, or follow up those of an earlier CT. "
            "Each is outlined and measured, and the outline's colour in each slice is the chance that "
            "radiologists would rate it malignant. Add facts about the patient "
            "for Brock's risk, Lung-RADS or Fleischner, and export a report and DICOM objects. "
            "Ctrl-click to correct an outline. "
            "Press N for the next nodule, and H to hide the overlay. "
            "Research software, not a medical device."
        )
        parent.acknowledgementText = _(
            "The bundled models learned from the outlines and ratings of the LIDC-IDRI radiologists "
            "(Armato et al., Medical Physics 2011; The Cancer Imaging Archive; CC BY 3.0). "
            "They follow Xie et al., MICCAI 2017, and Kang et al., PLoS ONE 2017."
        )
        slicer.app.connect("startupCompleted()", _register_sample)


def _register_sample() -> None:
    """The phantom is made on the spot, so there is no file to download."""
    import SampleData

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="Nodule Classifier",
        sampleName="SyntheticLungNodules",
        uris=[],
        fileNames=[],
        nodeNames=[],
        thumbnailFileName=str(_HERE / "Resources" / "Icons" / "NoduleClassifier.svg"),
        customDownloader=_load_sample,
    )


def _load_sample(source: Any) -> None:
    slicer.util.selectModule("NoduleClassifier")
    if panel := slicer.util.getModuleWidget("NoduleClassifier").panel:
        panel.load_sample()


class NoduleClassifierLogic(ScriptedLoadableModuleLogic):
    """For scripts. Each call takes the CT's volume node, waits for its result, and shows it in the panel too.

    >>> logic = slicer.util.getModuleLogic("NoduleClassifier")
    >>> case = logic.classify(getNode("CT"), getNode("F"))
    >>> case.findings[0].probability

    Input that cannot be used raises `NoduleClassifierLib.InputError`.
    """

    def __init__(self) -> None:
        from NoduleClassifierUi.console import Console  # not while Slicer starts
        from NoduleClassifierUi.scene.store import SceneStore
        from NoduleClassifierUi.worker.scoring import Scoring

        ScriptedLoadableModuleLogic.__init__(self)
        self.store = SceneStore()
        self.scoring = Scoring(self.store)
        self._console = Console(self.store, self.scoring)

    def classify(self, ct: Any, *marks: Any, patient: PatientFacts | None = None) -> Case:
        """Add markup or segmentation nodes to the CT's nodules, and return the case of them all."""
        return self._console.classify(ct, marks, patient)

    def find(self, ct: Any) -> Case:
        """Search the CT. The suggestions join its case as unconfirmed findings."""
        return self._console.find(ct)

    def followUp(self, ct: Any, earlierCt: Any, *, samePatient: bool = False) -> Case:
        """Find the earlier CT's nodules on this one, and pair them."""
        return self._console.follow_up(ct, earlierCt, same_patient=samePatient)

    def export(
        self, ct: Any, parent: str | Path, *, identify: bool = False, toDatabase: bool = False
    ) -> Path:
        """Write the report and the other files into a new folder within `parent`, and return that folder."""
        return self._console.export(ct, parent, identify=identify, to_database=toDatabase)

    def addToScene(self, ct: Any) -> tuple[Any, Any]:
        """Return a new table node and a new segmentation node, filed under the CT's study."""
        return self._console.add_to_scene(ct)


class NoduleClassifierWidget(ScriptedLoadableModuleWidget):
    panel: Any = None  # there is none in a Slicer that is too old

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        if (version := (slicer.app.majorVersion, slicer.app.minorVersion)) < _OLDEST_SLICER:
            text = _("Nodule Classifier needs 3D Slicer {}.{} or newer, and this is {}.{}.")
            self.layout.addWidget(qt.QLabel(text.format(*_OLDEST_SLICER, *version)))
            return
        from NoduleClassifierUi.panel.panel import Panel

        self.logic = NoduleClassifierLogic()
        self.panel = Panel(self.resourcePath("UI/NoduleClassifier.ui"), self.logic.store, self.logic.scoring)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        if self.panel:
            self.logic.scoring.warm_up()
            self.panel.set_entered(True)

    def exit(self) -> None:
        if self.panel:
            self.panel.set_entered(False)

    def cleanup(self) -> None:
        if self.panel:
            self.panel.close()
            self.logic.scoring.close()
            self.logic.store.close()


class NoduleClassifierTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_aWholeReading()
        self.test_marksOnThePhantomAreScored()

    def test_aWholeReading(self) -> None:
        from NoduleClassifierUi.self_test import read_the_sample

        read_the_sample(self)

    def test_marksOnThePhantomAreScored(self) -> None:
        from NoduleClassifierUi.self_test import score_marks_on_the_phantom

        score_marks_on_the_phantom(self)
