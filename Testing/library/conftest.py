from types import SimpleNamespace

import pytest

from NoduleClassifierLib import Volume, classify
from NoduleClassifierLib.cli.app import main
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.datasets.prepare_manifest import prepare_manifest
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.imaging.volume_files import write_volume
from shapes import write_study


@pytest.fixture
def cli(capfd):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capfd.readouterr()
        return SimpleNamespace(code=stop.value.code, out=printed.out, err=printed.err)

    return run


@pytest.fixture(scope="session")
def phantom_file(phantom, tmp_path_factory):
    path = tmp_path_factory.mktemp("phantom") / "phantom.nii"
    write_volume(phantom, path)
    return path


@pytest.fixture(scope="session")
def lung(phantom):
    """The phantom's slices around its spiculated nodule."""
    part = phantom.crop((slice(0, 48), *phantom.grid.region(NODULES[0].center, 38)[1:]))
    return Volume(part.voxels.astype("int16").clip(-1100), part.affine)


@pytest.fixture(scope="session")
def lung_finding(lung):
    return classify(lung, NODULES[0].click).findings[0]


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def prepared(manifest):
    return prepare_manifest(read_manifest(manifest), manifest.parent / "set", workers=0)[0]


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """A set that is large enough to spare a validation part."""
    manifest = write_study(tmp_path_factory.mktemp("cohort"), patients=24)
    return prepare_manifest(read_manifest(manifest), manifest.parent / "set", workers=0)[0]


@pytest.fixture(scope="session")
def resnet_file(tmp_path_factory):
    """Untrained weights under torchvision's names, so that no test needs the network."""
    import torch
    import torchvision

    path = tmp_path_factory.mktemp("weights") / "resnet18.pth"
    torch.save(torchvision.models.resnet18().state_dict(), path)
    return path


@pytest.fixture
def fits(monkeypatch):
    """Each fit that a test makes, with its trained network."""
    from NoduleClassifierLib.training.loop import Fit

    made, original = [], Fit.run

    def recording(fit, network, *arguments):
        made.append((fit, network))
        return original(fit, network, *arguments)

    monkeypatch.setattr(Fit, "run", recording)
    return made
