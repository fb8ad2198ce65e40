"""The networks, their ImageNet weights and their export."""

import pytest
import torch
import torchvision
from safetensors.torch import save_file
from scipy.special import softmax

from NoduleClassifierLib import InputError, Mask, Volume, classify
from NoduleClassifierLib.inference.loading import load_segmenter
from NoduleClassifierLib.models.backbones import BACKBONES, GoogLeNet, ShortResNet18
from NoduleClassifierLib.models.blueprint import Blueprint
from NoduleClassifierLib.models.imagenet import load_imagenet
from NoduleClassifierLib.models.tmme import CONFIGURATIONS
from NoduleClassifierLib.preprocessing.click_cube import ClickCube
from NoduleClassifierLib.training.architectures import ARCHITECTURES
from NoduleClassifierLib.training.runs.options import Options
from NoduleClassifierLib.training.runs.plan import RunPlan
from NoduleClassifierLib.training.runs.train import train
from shapes import ball_nodule

AT_RANDOM = dict.fromkeys(BACKBONES)
# One for each kind of layer and wiring. The others differ from these only in numbers.
EXPORTED = [
    "default",
    "features",
    "tmme",
    "tmme-resnet50-googlenet-vgg16",
    "mvcnn-cnn3-1view",
    "mvcnn-inception2",
    "mvcnn-inception-resnet",
    "mvcnn-one-view-one-network2",
    "segmenter",
]


def parameters(name, classes=2):
    architecture = ARCHITECTURES[name]
    with torch.device("meta"):
        network = architecture.build(Blueprint(architecture.preprocessing.size, classes))
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name not in ("segmenter", "finder")])
def test_every_classifier_gives_a_logit_for_each_class(name):
    settings = ARCHITECTURES[name].preprocessing
    patches = torch.from_numpy(settings.cut(ball_nodule(4))).to("meta")
    with torch.device("meta"):
        network = ARCHITECTURES[name].build(Blueprint(settings.size, classes=3)).eval()
    outputs = network(patches)
    assert outputs["logits"].shape == (len(patches), 3)
    if "member_logits" in outputs:
        assert outputs["member_logits"].shape == (len(patches), 3, len(network.members))


def test_the_sizes_are_those_that_the_papers_ask_for():
    with torch.device("meta"):
        resnet = sum(
            parameter.numel() for parameter in torchvision.models.resnet50(num_classes=2).parameters()
        )
    assert parameters("tmme-resnet50") == 3 * (resnet - 2 * 64 * 7 * 7) + 6 * 2  # one colour plane of three
    assert (ARCHITECTURES["tmme-resnet50"].preprocessing.size, len(set(CONFIGURATIONS))) == (200, 27)
    for classes in (2, 3):
        one = parameters("mvcnn-inception1", classes)
        assert 2.6 < parameters("mvcnn-one-view-one-network1", classes) / one < 3
        assert 0.95 < parameters("mvcnn-one-view-one-network2", classes) / one < 1.05


@pytest.mark.parametrize("name", EXPORTED)
def test_onnx_agrees_with_torch_and_can_be_fine_tuned(prepared, fits, tmp_path, name):
    size = None if name in ("segmenter", "features") else 32
    card = train(
        prepared.folder,
        name,
        tmp_path,
        Options(folds=0, size=size, pretrained=AT_RANDOM, changes={"epochs": 1}),
    )
    network, settings, nodule = fits[0][1], card.networks[0].preprocessing, ball_nodule(11, seed=99)
    reopened = RunPlan.choose(prepared, None, Options(start_from=tmp_path)).new_network(0).eval()
    ct = Volume(nodule.hu, nodule.affine)
    assert b"site-packages" not in (tmp_path / "network.onnx").read_bytes()
    with torch.no_grad():
        if isinstance(settings, ClickCube):
            batch = settings.cut(ct, settings.grid(ct.grid.to_lps([7, 36, 36]), 0.6), (), ())[None]
            expected = network(torch.from_numpy(batch))["logits"].numpy()
            assert load_segmenter(tmp_path).predict(batch)["logits"] == pytest.approx(expected, abs=5e-3)
            return
        logits, again = (own(torch.from_numpy(settings.cut(nodule)))["logits"] for own in (network, reopened))
    assert again.numpy() == pytest.approx(logits.numpy(), abs=5e-3)
    (finding,) = classify(ct, Mask(nodule.outline), model=tmp_path).findings
    pooling = settings.pooling(nodule)
    assert finding.probability == pytest.approx(softmax(pooling.of_nodule(logits.numpy()))[1], abs=1e-3)
    expected = softmax(pooling.of_slices(logits.numpy()), axis=1)[:, 1] if settings.per_slice else []
    assert [one.probability for one in finding.slices] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["resnet50", "googlenet", "vgg16"])
def test_a_backbone_computes_two_of_torchvisions_outputs(name, tmp_path):
    torch.manual_seed(0)
    extras = {"init_weights": False} if name == "googlenet" else {}
    theirs, ours = torchvision.models.get_model(name, **extras).eval(), BACKBONES[name](Blueprint(100)).eval()
    ours.load_imagenet(theirs.state_dict())
    grey, (mean, deviation) = torch.rand(2, 1, 100, 100), ours.mean_and_deviation
    with torch.no_grad():
        expected, outputs = theirs((grey.expand(-1, 3, -1, -1) - mean) / deviation), ours(grey)
        last = theirs.classifier[-1] if name == "vgg16" else theirs.fc
        rows = torch.cdist(ours.head.weight, last.weight).argmin(1)
        assert torch.allclose(outputs, expected[:, rows], rtol=1e-3, atol=1e-5)
        ours.freeze_early_layers()
        assert torch.allclose(ours(grey), outputs, rtol=1e-3, atol=1e-5)
    assert not next(ours.parameters()).requires_grad
    assert ours.head.weight.requires_grad


def test_the_short_backbone_computes_what_torchvision_does(resnet_file, tmp_path):
    ours, theirs = ShortResNet18(Blueprint(48)).eval(), torchvision.models.resnet18().eval()
    theirs.load_state_dict(torch.load(resnet_file))
    save_file(theirs.state_dict(), tmp_path / "model.safetensors")
    load_imagenet(ours, {"resnet18": tmp_path / "model.safetensors"})
    grey = torch.rand(2, 1, 48, 48)
    trunk = torch.nn.Sequential(*list(theirs.children())[:6], theirs.layer3[0])
    features = trunk((grey.expand(-1, 3, -1, -1) - 0.449) / 0.226).mean(dim=(2, 3))
    assert torch.allclose(ours(grey), ours.head(features), atol=1e-4)


def test_a_random_start_happens_only_on_request(resnet_file, monkeypatch, tmp_path):
    def offline(*arguments, **options):
        raise OSError

    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", offline)
    network = GoogLeNet(Blueprint(32))
    for sources in ({}, {"googlenet": tmp_path / "absent.pth"}, {"googlenet": resnet_file}):
        with pytest.raises(InputError, match="GoogLeNet's ImageNet weights"):
            load_imagenet(network, sources)
    load_imagenet(network, {"googlenet": None})
    assert not network.pretrained
