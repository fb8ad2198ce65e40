"""The device that trains, and the other processes when `torchrun` starts several."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed, nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.storage.atomic import sole_writer

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class Cluster:
    """Every process runs the same code. Only the first touches the run's files, so nodes need share none."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def precision(self) -> torch.dtype:
        """16 bits where the hardware computes in them."""
        if self.device.type == "cuda":
            return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.half
        return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32

    def on_first[Result](self, work: Callable[[], Result]) -> Result:
        """Do the work in the first process. All get its result, or its error."""
        if self.size == 1:
            return work()
        answer: list[Any] = [None]
        if self.rank == 0:
            try:
                answer[0] = work()
            except (InputError, OSError) as error:
                answer[0] = error
        distributed.broadcast_object_list(answer)
        if isinstance(answer[0], Exception):
            raise answer[0]
        return answer[0]

    @contextmanager
    def sole_writer(self, folder: Path, name: str = "") -> Iterator[None]:
        with ExitStack() as held:
            self.on_first(lambda: held.enter_context(sole_writer(folder, name)))
            yield

    def share[Result](
        self, work: Callable[[Sequence[int]], list[Result]], items: Sequence[int]
    ) -> list[Result]:
        """Each process works on some of the items. All get every result, in order."""
        ours = items[self.rank :: self.size]
        parts: list[Any] = [work(ours) if ours else []] * self.size
        if self.size > 1:
            distributed.all_gather_object(parts, parts[0])
        return [parts[n % self.size][n // self.size] for n in range(len(items))]

    def total(self, value: Tensor) -> float:
        if self.size > 1:
            distributed.all_reduce(value := value.clone())
        return value.item()

    def parallel(self, network: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(network) if self.size > 1 else network

    def agree_on_buffers(self, network: nn.Module) -> None:
        """Each process has gathered batch statistics of its own."""
        if self.size > 1:
            for buffer in network.buffers():
                distributed.broadcast(buffer, 0)


@contextmanager
def join_cluster(device_name: str | None) -> Iterator[Cluster]:
    if device_name == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device. Leave `device` out to train on the CPU.")
    device = torch.device(device_name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.deterministic = True
    else:
        _keep_freed_memory()
    if not distributed.is_torchelastic_launched():
        with _naming_the_fix_for_a_full_gpu():
            yield Cluster(device)
        return
    started_here = not distributed.is_initialized()
    if started_here:
        distributed.init_process_group(
            "nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"
        )
    with _naming_the_fix_for_a_full_gpu():
        yield Cluster(device, distributed.get_rank(), distributed.get_world_size())
    if started_here:  # not after an error: NCCL would wait for the other processes, and hide it
        distributed.destroy_process_group()


@contextmanager
def _naming_the_fix_for_a_full_gpu() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU has run out of memory. Lower `batch_size`, or close other programs on it."
        ) from error


def is_first_process() -> bool:
    return not distributed.is_torchelastic_launched() or os.environ["RANK"] == "0"


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and the next step must fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
