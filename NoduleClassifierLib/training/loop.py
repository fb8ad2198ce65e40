"""The one training loop."""

import io
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.evaluation.run_record import History
from NoduleClassifierLib.storage.atomic import replacing
from NoduleClassifierLib.training.cluster import Cluster
from NoduleClassifierLib.training.optimizers import make_optimizer, prepare_step
from NoduleClassifierLib.training.precision import outgrows_a_feature_map
from NoduleClassifierLib.training.recipe import Recipe
from NoduleClassifierLib.training.task import Batches, Task

CHECKPOINT_SECONDS = 30.0
CHECKPOINT_TIME_SHARE = 0.02  # a large network is saved less often
_DIVERGED_LOSS = 1000.0
_GPU_STEPS_UNWATCHED = 20  # reading the loss makes the host wait for the GPU

OnStep = Callable[[int, float], None]  # the steps done, and the epoch's mean loss so far


@dataclass(frozen=True)
class Fit:
    """One network's training. With the same seed, a fit that is killed resumes to the same weights."""

    task: Task
    nodules: Sequence[int]
    recipe: Recipe
    seed: int
    cluster: Cluster
    checkpoint: Path
    validation: Sequence[int] = field(default=(), kw_only=True)
    last_epoch: int | None = field(default=None, kw_only=True)  # cuts the recipe's schedule short

    @cached_property
    def epoch_length(self) -> int:
        return self.task.epoch_length(self.nodules)

    @property
    def steps_an_epoch(self) -> int:
        # Batch normalisation needs two examples in each process.
        most = self.epoch_length // (2 * self.cluster.size)
        return max(1, min(math.ceil(self.epoch_length / self.recipe.batch_size), most))

    @property
    def steps(self) -> int:
        return self.steps_an_epoch * (self.last_epoch or self.recipe.epochs)

    def run(self, network: nn.Module, on_step: OnStep = lambda steps, loss: None) -> History:
        """Train the network in place, and leave it in evaluation mode with its best weights."""
        if self.cluster.size > 1 and min(self.epoch_length, self.recipe.batch_size) < 2 * self.cluster.size:
            raise InputError("Each process needs two examples a batch. Start fewer, or raise `batch_size`.")
        return _Learner(self, network).run(on_step)


def channels_last(tensor: Tensor) -> Tensor:
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.to(memory_format=layouts.get(tensor.dim(), torch.preserve_format))


def probe(network: nn.Module, inputs: Tensor) -> dict[str, Tensor]:
    """What a network answers in the midst of its training."""
    precision, was_training = Cluster(inputs.device).precision, network.training
    with torch.no_grad(), torch.autocast(inputs.device.type, precision, enabled=precision != torch.float32):
        outputs: dict[str, Tensor] = network.eval()(channels_last(inputs))
    network.train(was_training)
    return outputs


def derive_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


class _Learner:
    def __init__(self, fit: Fit, network: nn.Module) -> None:
        self._fit, self._cluster, self._recipe = fit, fit.cluster, fit.recipe
        self._network = network.to(fit.cluster.device)
        for parameter in network.parameters():
            parameter.data = channels_last(parameter.data)
        self._precision = fit.cluster.precision
        self._is_precision_in_doubt = fit.cluster.device.type == "cpu" and self._precision == torch.bfloat16
        self._optimizer = make_optimizer(network, fit.recipe)
        self._scaler = torch.GradScaler(fit.cluster.device.type, enabled=self._precision == torch.half)
        self._history, self._step, self._epoch_loss = History(), 0, 0.0
        self._best: dict[str, Tensor] | None = None
        self._resume()
        self._parallel = fit.cluster.parallel(network)
        self._saved_at, self._save_after = time.perf_counter(), CHECKPOINT_SECONDS

    def run(self, on_step: OnStep) -> History:
        while self._step < self._fit.steps and not self._out_of_patience():
            self._epoch(on_step)
        self._save()
        if self._best:
            self._network.load_state_dict(self._best)
        self._network.eval().zero_grad()
        return self._history

    def _epoch(self, on_step: OnStep) -> None:
        fit, length = self._fit, self._fit.steps_an_epoch
        epoch, done = divmod(self._step, length)
        torch.manual_seed(derive_seed(fit.seed, 0, epoch))
        batches = fit.task.epoch(fit.nodules, self._network)
        self._network.train()
        losses = []
        for place in range(done + 1, length + 1):
            losses.append(self._learn(batches, place))
            self._step += 1
            if place < length and self._cluster.device.type == "cuda" and place % _GPU_STEPS_UNWATCHED:
                continue
            self._epoch_loss += self._cluster.total(torch.stack(losses).sum())
            losses.clear()
            mean_loss = self._finite(self._epoch_loss / place)
            if place == length:
                self._end_epoch(mean_loss)
            if time.perf_counter() - self._saved_at >= self._save_after:
                self._save()
            on_step(self._step, mean_loss)

    def _learn(self, batches: Batches, place: int) -> Tensor:
        """One step. The processes split its batch, and each returns its share of the loss."""
        fit, cluster = self._fit, self._cluster
        start, stop = (n * fit.epoch_length // fit.steps_an_epoch for n in (place - 1, place))
        torch.manual_seed(derive_seed(fit.seed, 1 + cluster.rank, self._step))
        inputs, targets = batches(slice(start + cluster.rank, stop, cluster.size))
        if self._is_precision_in_doubt:
            self._is_precision_in_doubt = False
            if outgrows_a_feature_map(self._network, channels_last(inputs[:1])):
                self._precision = torch.float32
        loss = self._find_gradients(inputs, targets, len(inputs) / (stop - start))
        self._scaler.unscale_(self._optimizer)
        progress = (self._step + 0.5) / (fit.steps_an_epoch * self._recipe.epochs)
        prepare_step(self._optimizer, self._recipe, progress)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return loss

    def _find_gradients(self, inputs: Tensor, targets: Tensor, batch_share: float) -> Tensor:
        is_halved = self._precision != torch.float32
        with torch.autocast(self._cluster.device.type, self._precision, is_halved):
            outputs = self._parallel(channels_last(inputs))
        loss = batch_share * self._fit.task.loss(
            {name: output.float() for name, output in outputs.items()}, targets
        )
        self._optimizer.zero_grad()
        self._scaler.scale(loss * self._cluster.size).backward()  # the processes' gradients are averaged
        return loss.detach()

    def _end_epoch(self, mean_loss: float) -> None:
        fit, history = self._fit, self._history
        self._cluster.agree_on_buffers(self._network.eval())
        self._epoch_loss = 0.0
        history.training_loss.append(mean_loss)
        epoch = len(history.training_loss)
        if fit.validation:
            with torch.no_grad():
                losses = self._cluster.share(
                    lambda some: fit.task.losses(self._network, some), fit.validation
                )
            history.validation_loss.append(fmean(losses))
        if not fit.validation or self._recipe.patience is None or epoch < self._recipe.first_kept_epoch:
            history.kept_epoch = epoch
        elif not self._best or history.validation_loss[-1] < history.validation_loss[history.kept_epoch - 1]:
            history.kept_epoch = epoch
            self._best = {name: tensor.clone() for name, tensor in self._network.state_dict().items()}
        # The last step's damage shows in no loss.
        self._finite(0 * float(nn.utils.get_total_norm(p.detach() for p in self._network.parameters())))

    def _out_of_patience(self) -> bool:
        waited = len(self._history.training_loss) - self._history.kept_epoch
        return self._recipe.patience is not None and waited >= self._recipe.patience

    def _finite(self, loss: float) -> float:
        if not loss < _DIVERGED_LOSS:
            epoch = math.ceil(self._step / self._fit.steps_an_epoch)
            raise InputError(f"The loss diverged in epoch {epoch}. Lower `learning_rate`.")
        return loss

    def _parts(self) -> dict[str, Any]:
        return {"network": self._network, "optimizer": self._optimizer, "scaler": self._scaler}

    def _save(self) -> None:
        start = time.perf_counter()
        if self._cluster.rank == 0:
            self._history.seconds += start - self._saved_at
            state = {name: part.state_dict() for name, part in self._parts().items()}
            state["position"] = asdict(self._history), self._step, self._epoch_loss, self._best
            torch.save(state, content := io.BytesIO())  # its own writer hides why a write failed
            with replacing(self._fit.checkpoint) as partial:
                partial.write_bytes(content.getbuffer())
        self._saved_at = time.perf_counter()
        self._save_after = max(CHECKPOINT_SECONDS, (self._saved_at - start) / CHECKPOINT_TIME_SHARE)

    def _resume(self) -> None:
        if state := self._cluster.on_first(self._read_checkpoint):
            for name, part in self._parts().items():
                if state[name]:  # a scaler's is empty where the last machine needed none
                    part.load_state_dict(state[name])
            history, self._step, self._epoch_loss, self._best = state["position"]
            self._history = History(**history)

    def _read_checkpoint(self) -> dict[str, Any] | None:
        path = self._fit.checkpoint
        try:
            return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None
        except Exception as error:  # torch reports damage in many ways
            raise InputError(f"{path} is damaged. Delete it, and that part starts again.") from error
