"""Training a run's networks one after another, each at most once, and telling the time left."""

import json
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median_high
from typing import Any

import torch
from torch import nn

from NoduleClassifierLib.evaluation.run_record import History
from NoduleClassifierLib.storage.atomic import write_json
from NoduleClassifierLib.training.cluster import Cluster
from NoduleClassifierLib.training.loop import Fit, derive_seed
from NoduleClassifierLib.training.onnx_export import export_onnx
from NoduleClassifierLib.training.runs.folds import Split
from NoduleClassifierLib.training.runs.plan import RunPlan
from NoduleClassifierLib.training.task import Task

CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Progress:
    part: str
    epoch: int
    loss: float
    done: float  # the share of the whole run
    seconds_left: float | None  # if no part stops early


OnProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class Outcome:
    """One network's history, and `Task.scores` for its split's validation and held-out nodules."""

    split: Split
    history: History
    validation: list[Any]
    held_out: list[Any]


class CrossValidation:
    def __init__(
        self, plan: RunPlan, cluster: Cluster, out: Path, on_progress: OnProgress, task: Task | None = None
    ) -> None:
        self._plan, self._cluster, self._on_progress = plan, cluster, on_progress
        self.splits = plan.splits
        # Made first, so that missing ImageNet weights stop the run before any work.
        network = plan.new_network(0)
        self.parameters = sum(parameter.numel() for parameter in network.parameters())
        self.members: tuple[str, ...] = getattr(network, "members", ())
        self.task = task or plan.architecture.task(plan.task_setup(cluster.device))
        self._checkpoints = out / CHECKPOINTS / plan.identity
        self._steps_trained, self._started = 0, 0.0

    def cross_validate(self) -> list[Outcome]:
        self.splits = [split for split in self.splits if split.held_out]
        return [self._outcome(split) for split in self.splits]

    def fit_last(self) -> tuple[nn.Module, list[Outcome]]:
        """The model's network, and the outcome of every split."""
        earlier = [self._outcome(split) for split in self.splits[:-1]]
        last_epoch = median_high(outcome.history.kept_epoch for outcome in earlier) if earlier else None
        network, outcome = self._train(self.splits[-1], last_epoch)
        return network, [*earlier, outcome]

    def export(self, network: nn.Module, path: Path) -> None:
        export_onnx(network, self.task.epoch(self.splits[-1].learning, network)(slice(1))[0], path)

    def kept_network(self, split: Split) -> Path:
        return self._fit(split).checkpoint.with_suffix(".onnx")

    def remove_checkpoints(self) -> None:
        shutil.rmtree(self._checkpoints)
        if not any(self._checkpoints.parent.iterdir()):
            self._checkpoints.parent.rmdir()

    def _outcome(self, split: Split) -> Outcome:
        checkpoint = self._fit(split).checkpoint
        path = checkpoint.with_suffix(".json")
        kept = [self.kept_network(split)] if self._plan.options.keep_folds else []
        if self._cluster.on_first(lambda: all(file.exists() for file in (path, *kept))):
            stored = self._cluster.on_first(lambda: json.loads(path.read_bytes()))
            return Outcome(split, History(**stored["history"]), stored["validation"], stored["held_out"])
        network, outcome = self._train(split)
        if kept:
            self._cluster.on_first(lambda: self.export(network, kept[0]))
        self._cluster.on_first(lambda: write_json(path, asdict(outcome)))
        self._cluster.on_first(checkpoint.unlink)
        return outcome

    def _fit(self, split: Split) -> Fit:
        plan, place = self._plan, self.splits.index(split)
        seed, checkpoint = derive_seed(plan.options.seed, place), self._checkpoints / f"{place}.pt"
        return Fit(
            self.task,
            split.learning,
            plan.recipe,
            seed,
            self._cluster,
            checkpoint,
            validation=split.validation,
        )

    def _train(self, split: Split, last_epoch: int | None = None) -> tuple[nn.Module, Outcome]:
        fit = replace(self._fit(split), last_epoch=last_epoch)
        network = self._plan.new_network(fit.seed)
        history = fit.run(network, self._reporter(split, fit))
        with torch.no_grad():
            score = partial(self._cluster.share, partial(self.task.scores, network))
            return network, Outcome(split, history, score(split.validation), score(split.held_out))

    def _reporter(self, split: Split, fit: Fit) -> Callable[[int, float], None]:
        place, steps = self.splits.index(split), [self._fit(other).steps for other in self.splits]
        steps[place] = fit.steps
        last_step: int | None = None

        def report(step: int, loss: float) -> None:
            nonlocal last_step
            self._started = self._started or time.perf_counter()
            self._steps_trained += step - (last_step or step)
            last_step, done = step, sum(steps[:place]) + step
            pace = (
                (time.perf_counter() - self._started) / self._steps_trained if self._steps_trained else None
            )
            epoch = (step - 1) // fit.steps_an_epoch + 1
            if self._cluster.rank == 0:
                left = pace and pace * (sum(steps) - done)
                self._on_progress(Progress(split.name, epoch, loss, done / sum(steps), left))

        return report
