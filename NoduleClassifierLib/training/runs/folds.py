"""Splitting nodules into folds, and each training part once more, never within a patient."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import GroupKFold, GroupShuffleSplit

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.datasets.prepared import Record
from NoduleClassifierLib.training.recipe import Recipe
from NoduleClassifierLib.training.runs.options import Options

DEFAULT_FOLDS = 5
_FEWEST_FOR_VALIDATION = 3  # nodules of each class, on either side
_VALIDATION_DRAWS = 100


@dataclass(frozen=True)
class Split:
    """Nodules by their place in the set. `validation` is the part of the training part that only decides."""

    name: str
    learning: list[int]
    validation: list[int]
    held_out: list[int]
    repeat: int = 0
    fold: int | None = None


@dataclass(frozen=True)
class Splitter:
    records: Sequence[Record]
    labels: Sequence[int | None]
    recipe: Recipe
    options: Options
    seen_patients: Collection[str] = ()  # by the model that is fine-tuned, so they can judge nothing

    def plan(self) -> list[Split]:
        """Every network of a run. The last one becomes the model."""
        options = self.options
        if options.only_fold is not None and (options.folds == 0 or options.repeats > 1):
            raise InputError("`only_fold` trains one network. Leave out `repeats` and `folds` as 0.")
        if options.folds == 0:
            return [self._split("final", [])]
        splits = [split for repeat in range(options.repeats) for split in self._folds(repeat)]
        if options.only_fold is None:
            # Pooled folds must be calibrated alike.
            if self.recipe.folds_decide_for_each_other or not all(split.validation for split in splits):
                splits = [
                    replace(s, learning=sorted(s.learning + s.validation), validation=[]) for s in splits
                ]
            return [*splits, Split("final", list(range(len(self.records))), [], [])]
        if chosen := [split for split in splits if split.fold == options.only_fold]:
            return chosen
        known = ", ".join(str(split.fold) for split in splits)
        raise InputError(f"There is no fold {options.only_fold}. Choose one of: {known}.")

    def _unseen(self) -> list[int]:
        return [i for i, record in enumerate(self.records) if record.patient_id not in self.seen_patients]

    def _folds(self, repeat: int) -> list[Split]:
        if not (unseen := self._unseen()):
            raise InputError(
                "The model to start from has learned from all these patients, so none can test it. "
                "Give `folds` as 0 to fine-tune without cross-validation."
            )
        records = [self.records[i] for i in unseen]
        folds = assign_folds(records, self.options.folds, self.options.seed, repeat)
        prefix = f"repeat {repeat + 1}, " if self.options.repeats > 1 else ""
        return [
            self._split(
                f"{prefix}fold {fold}", np.compress(np.equal(folds, fold), unseen).tolist(), repeat, fold
            )
            for fold in sorted(set(folds))
        ]

    def _split(self, name: str, held_out: list[int], repeat: int = 0, fold: int | None = None) -> Split:
        training = sorted(set(range(len(self.records))) - set(held_out))
        validation = self._validation(sorted(set(self._unseen()) - set(held_out)))
        return Split(name, sorted(set(training) - set(validation)), validation, held_out, repeat, fold)

    def _validation(self, nodules: list[int]) -> list[int]:
        """None where the training part cannot spare enough nodules of each class."""
        patients = [self.records[i].patient_id for i in nodules]
        if not 0 < self.recipe.validation_share * len(set(patients)) <= len(set(patients)) - 1:
            return []
        labels = np.array([self.labels[i] for i in nodules], float)
        classes = set(self.labels) - {None}
        draws = GroupShuffleSplit(
            _VALIDATION_DRAWS, test_size=self.recipe.validation_share, random_state=self.options.seed
        )
        for sides in draws.split(patients, groups=patients):
            if all(
                (labels[side] == label).sum() >= _FEWEST_FOR_VALIDATION for side in sides for label in classes
            ):
                return [nodules[i] for i in sides[1]]
        return []


def assign_folds(records: Sequence[Record], count: int | None, seed: int, repeat: int = 0) -> list[int]:
    """Each nodule's fold. The first repeat takes the manifest's, unless another number is asked for."""
    given = [record.fold for record in records if record.fold is not None]
    if len(given) == len(records) and len(set(given)) > 1 and count in (None, len(set(given))):
        if repeat == 0:
            return given
        count = len(set(given))
    count = DEFAULT_FOLDS if count is None else count
    patients = [record.patient_id for record in records]
    if not 2 <= count <= len(set(patients)):
        raise InputError(
            f"{len(set(patients))} patients cannot be split into {count} folds. "
            "Give `folds` between 2 and the number of patients, or 0 to fit without cross-validation."
        )
    folds = np.empty(len(records), int)
    splitter = GroupKFold(count, shuffle=True, random_state=np.random.RandomState([seed, repeat]))
    for fold, (_, held_out) in enumerate(splitter.split(patients, groups=patients)):
        folds[held_out] = fold
    return folds.tolist()
