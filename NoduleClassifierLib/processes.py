"""Doing jobs on all cores."""

import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from multiprocessing import get_context, parent_process

from NoduleClassifierLib.core.errors import InputError, Status

_THREADS = "OMP_NUM_THREADS"  # NumPy heeds it too
_MOST_ON_WINDOWS = 61
_CRASHED = "Reading or scoring this scan ended its process. It is damaged, or too large for this machine."


def core_count() -> int:
    """Those that this process may use, as under a cluster's scheduler or as one of several workers."""
    if (share := os.environ.get(_THREADS, "")).isdecimal() and int(share):
        return int(share)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_processes[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int
) -> Iterator[tuple[Job, Result | InputError]]:
    """Each job with its result, as they finish. A job that crashes its process fails alone.

    With no workers, this process does them.
    """
    waiting, workers = iter(jobs), min(workers, _MOST_ON_WINDOWS) if os.name == "nt" else workers
    if not workers:
        yield from ((job, work(job)) for job in waiting)
        return
    while suspects := (yield from _until_crash(work, waiting, workers)):
        for job in suspects:
            if (yield from _until_crash(work, iter([job]), 1)):
                yield job, InputError(_CRASHED, Status.UNREADABLE)


def _until_crash[Job, Result](
    work: Callable[[Job], Result], jobs: Iterator[Job], workers: int
) -> Generator[tuple[Job, Result], None, list[Job]]:
    """Returns the jobs that were under way at a crash."""
    running: dict[Future[Result], Job] = {}
    pool = ProcessPoolExecutor(
        workers, get_context("spawn"), _start_worker, (max(1, core_count() // workers),)
    )
    unsent = []
    try:
        while True:
            unsent = list(islice(jobs, 2 * workers - len(running)))
            while unsent:
                running[pool.submit(work, unsent[0])] = unsent[0]
                del unsent[0]
            if not running:
                return []
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running[future], future.result()
                del running[future]
    except BrokenProcessPool:
        return [*running.values(), *unsent]
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(threads: int) -> None:
    os.environ[_THREADS] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # only the parent reports an interruption
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
