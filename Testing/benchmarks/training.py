"""Times the training of paper-size TMME against a plain float32 PyTorch loop, on a GPU if there is one.

From Testing/: python -m benchmarks.training SET [--pretrained RESNET50_FILE] [--ten-folds]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import torch
from torchvision.models import resnet50

from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.training import loop
from NoduleClassifierLib.training.cluster import join_cluster
from NoduleClassifierLib.training.runs.options import Options
from NoduleClassifierLib.training.runs.plan import RunPlan
from NoduleClassifierLib.training.runs.train import train

ARCHITECTURE, BATCH, SIZE = "tmme-resnet50", 32, 200
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS = 40 if DEVICE == "cuda" else 2  # timed, after as many to warm up
WARM_UP = STEPS


def now():
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def plain_rate():
    """Slices a second. The batch is ready-made, so this loop pays for no loading or augmentation."""
    branches = torch.nn.ModuleList(resnet50(num_classes=2) for _ in range(3)).to(DEVICE)
    fusion = torch.nn.Linear(6, 2, bias=False).to(DEVICE)
    optimizer = torch.optim.SGD([*branches.parameters(), *fusion.parameters()], 1e-5, 0.9)
    patches = torch.rand(3, BATCH, 3, SIZE, SIZE, device=DEVICE)
    labels = torch.randint(2, (BATCH,), device=DEVICE)
    for step in range(WARM_UP + STEPS):
        if step == WARM_UP:
            start = now()
        optimizer.zero_grad()
        logits = fusion(
            torch.cat([branch(own) for branch, own in zip(branches, patches, strict=True)], dim=1)
        )
        torch.nn.functional.cross_entropy(logits, labels).backward()
        optimizer.step()
    return STEPS * BATCH / (now() - start)


def our_rate(data, options, folder):
    """Slices a second through the real loop, with its augmentation."""
    setup = RunPlan.choose(data, ARCHITECTURE, options)
    setup = replace(setup, data=replace(data, records=setup.data.records[:BATCH]))
    recipe = replace(setup.recipe, epochs=1)
    nodules, times = list(range(BATCH)) * (WARM_UP + STEPS), {}
    with join_cluster(DEVICE) as cluster:
        fit = loop.Fit(
            setup.architecture.task(setup.task_setup(cluster.device)),
            nodules,
            recipe,
            0,
            cluster,
            folder / "checkpoint.pt",
        )
        fit.run(setup.new_network(0), lambda step, loss: times.update({step: now()}))
    return STEPS * BATCH / (times[WARM_UP + STEPS] - times[WARM_UP]), cluster.precision


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--pretrained", type=Path)
    parser.add_argument("--ten-folds", action="store_true", help="also time the whole cross-validation")
    arguments = parser.parse_args()
    loop.CHECKPOINT_SECONDS = 3600  # a few steps would overstate their share, which is at most 2%
    data = PreparedSet.open(arguments.set)
    options = Options(folds=10, pretrained={"resnet50": arguments.pretrained} if arguments.pretrained else {})
    plain = plain_rate()  # first, since our loop changes how the process allocates memory
    print(f"{DEVICE}, plain loop: {plain:.2f} slices a second", flush=True)
    for name, frozen in (("every layer learns", False), ("modern recipe, early layers frozen", True)):
        with tempfile.TemporaryDirectory() as folder:
            changed = replace(options, changes={"freeze_early_layers": frozen})
            rate, precision = our_rate(data, changed, Path(folder))
        print(f"{name}, {precision}: {rate:.2f} slices a second, {rate / plain:.2f}x", flush=True)
    if arguments.ten_folds:
        with tempfile.TemporaryDirectory() as folder:
            start = now()
            card = train(arguments.set, ARCHITECTURE, Path(folder), options)
            print(
                f"Ten folds, final fit and export: {(now() - start) / 60:.1f} min. {card.describe_figures()}"
            )


if __name__ == "__main__":
    main()
