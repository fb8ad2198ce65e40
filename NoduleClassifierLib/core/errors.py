"""The errors that users see. Each message is one line that names the cause and the fix."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from types import ModuleType
from typing import Self

PARTIAL_PREFIX = ".partial-"  # of the folders in which files are made
# What reading a document of the wrong shape raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class Status(StrEnum):
    """Whether a nodule has a result, and if not, why.

    >>> [finding.message for finding in case.findings if finding.status is not Status.OK]
    """

    OK = "ok"
    OUTSIDE_SCAN = "outside_scan"
    EMPTY_MASK = "empty_mask"
    TOO_LARGE = "too_large"
    OUT_OF_RANGE = "out_of_range"  # outlined and measured, but the models do not apply
    NO_NODULE = "no_nodule"
    VESSEL = "vessel"  # outlined and measured, and scored once the reader confirms that it is a nodule
    GONE = "gone"  # an earlier CT's nodule, whose place is now clear
    MISSING_SLICES = "missing_slices"
    UNREADABLE = "unreadable"
    INVALID = "invalid"
    FAILED = "failed"  # a fault of NoduleClassifier's, not of the input


class InputError(Exception):
    """Input that cannot be used as it is.

    A message names a parameter as Python does, in backticks. The command line shows its flag instead.

    >>> try:
    ...     classify("empty-folder", Point((0, 0, 0)))
    ... except InputError as error:
    ...     print(error.status, error)
    """

    def __init__(self, message: str, status: Status = Status.INVALID) -> None:
        super().__init__(one_line(message))
        self.status = status


class LeftOutWarning(UserWarning):
    """An export lacks a file that could not be made."""


class WriteError(InputError):
    """A full disk, or a place that takes no file of this name."""

    is_disk_full = False

    @classmethod
    def of(cls, path: Path, cause: OSError) -> Self:
        path = Path(*(part for part in path.parts if not part.startswith(PARTIAL_PREFIX)))
        error = cls(
            f"{path} cannot be written ({cause.strerror}). Check its name, and the space and rights there."
        )
        error.is_disk_full = cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return error


@contextmanager
def refusing_damage(refusal: InputError) -> Iterator[None]:
    """Around a library that parses a file, since they report damage in many ways."""
    try:
        yield
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:
        if _is_a_programming_fault(error):
            raise
        raise refusal from error


def _is_a_programming_fault(error: Exception) -> bool:
    """Such as a call that the installed version of a library does not take. No file can cause these."""
    is_wrong_call = isinstance(error, TypeError) and "argument" in str(error) and "got an" in str(error)
    is_absent_name = isinstance(error, AttributeError) and isinstance(error.obj, ModuleType)
    return is_wrong_call or is_absent_name or isinstance(error, ImportError | NameError)


def one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).strip()
