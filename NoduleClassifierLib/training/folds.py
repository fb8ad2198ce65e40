"""Splitting nodules into folds, never within a patient."""

from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import GroupKFold

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.datasets.prepared import Record

DEFAULT_FOLDS = 5


def assign_folds(records: Sequence[Record], count: int | None, seed: int) -> list[int]:
    """Each nodule's fold: the manifest's, unless it has none or another number is asked for."""
    given = [record.fold for record in records if record.fold is not None]
    if len(given) == len(records) and len(set(given)) > 1 and count in (None, len(set(given))):
        return given
    count = DEFAULT_FOLDS if count is None else count
    patients = [record.patient_id for record in records]
    if not 2 <= count <= len(set(patients)):
        raise InputError(
            f"{len(set(patients))} patients cannot be split into {count} folds. "
            "Give --folds between 2 and the number of patients, or 0 to fit without cross-validation."
        )
    folds = np.empty(len(records), int)
    splitter = GroupKFold(count, shuffle=True, random_state=seed)
    for fold, (_, held_out) in enumerate(splitter.split(patients, groups=patients)):
        folds[held_out] = fold
    return folds.tolist()
