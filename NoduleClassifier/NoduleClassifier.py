import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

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
            "Choose a chest CT, and find its nodules or click one. "
            "Each is outlined and measured, and each of its slices "
            "is tinted by the chance that radiologists would rate it malignant. Add facts about the patient "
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


class NoduleClassifierLogic(ScriptedLoadableModuleLogic):
    def __init__(self) -> None:
        from NoduleClassifierUi.scene.store import SceneStore  # not while Slicer starts
        from NoduleClassifierUi.worker.scoring import Scoring

        ScriptedLoadableModuleLogic.__init__(self)
        self.store = SceneStore()
        self.scoring = Scoring(self.store)


class NoduleClassifierWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from NoduleClassifierUi.panel.panel import Panel

        ScriptedLoadableModuleWidget.setup(self)
        self.logic = NoduleClassifierLogic()
        self.panel = Panel(self.resourcePath("UI/NoduleClassifier.ui"), self.logic.store, self.logic.scoring)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.logic.scoring.warm_up()
        self.panel.set_entered(True)

    def exit(self) -> None:
        self.panel.set_entered(False)

    def cleanup(self) -> None:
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
