"""Exit codes, progress bars, and the check for an optional package."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from NoduleClassifierLib.core.errors import InputError

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn

EXIT_INCOMPLETE = 1
EXIT_REFUSED = 2
EXIT_FAULT = 3
_FLAGS = {"pairs": "pair"}  # where a parameter's name is not its flag's


def with_flags(message: str) -> str:
    """The library names a parameter as Python does, in backticks."""
    return re.sub(r"`([a-z_]+)`", lambda name: "--" + _FLAGS.get(name[1], name[1]).replace("_", "-"), message)


def require_extra(extra: str, *packages: str) -> None:
    for package in packages:
        if not find_spec(package):
            raise InputError(f"This needs {package}. In the project's folder, run: pip install '.[{extra}]'")


def progress_bars(*columns: "ProgressColumn") -> "Progress":
    """Bars on stderr, shown only in a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    return Progress(
        *columns or (*Progress.get_default_columns(), MofNCompleteColumn()),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    )


@contextmanager
def counting(description: str, total: int) -> Iterator[Callable[[], None]]:
    with progress_bars() as bars:
        task = bars.add_task(description, total=total)
        yield lambda: bars.advance(task)
