"""The errors that users see. Each message is one line that names the cause and the fix."""

from enum import StrEnum


class Status(StrEnum):
    """Whether a nodule has a result, and if not, why."""

    OK = "ok"
    OUTSIDE_SCAN = "outside_scan"
    EMPTY_MASK = "empty_mask"
    TOO_LARGE = "too_large"
    OUT_OF_RANGE = "out_of_range"  # outlined and measured, but the models do not apply
    NO_NODULE = "no_nodule"
    UNREADABLE = "unreadable"
    INVALID = "invalid"


class InputError(Exception):
    """Input that cannot be used as it is."""

    def __init__(self, message: str, status: Status = Status.INVALID) -> None:
        super().__init__(" ".join(message.splitlines()))
        self.status = status


def require_format(found: object, supported: int, what: str) -> None:
    if found != supported:
        raise InputError(
            f"{what} has format version {found}, and this NoduleClassifier reads version {supported}. "
            "Update NoduleClassifier."
        )
