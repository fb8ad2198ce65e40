"""Whether the multi-view paper's protocol gives the label away.

It turns each class in a step of its own, and tests the turned copies too. Patches of pure noise know
nothing about the nodule, so whatever a network gets right on them, it has from the turning.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.labels import LabelSource
from NoduleClassifierLib.evaluation import metrics, tables
from NoduleClassifierLib.evaluation.calibration import choose_decision
from NoduleClassifierLib.evaluation.predictions import DIAMETER, Prediction, Subject
from NoduleClassifierLib.evaluation.run_record import RunRecord
from NoduleClassifierLib.inference.probabilities import class_probabilities
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume
from NoduleClassifierLib.studies.runner import StudyRunner, describe_settings
from NoduleClassifierLib.training.classifier.task import Classification
from NoduleClassifierLib.training.cluster import Cluster
from NoduleClassifierLib.training.runs.cross_validation import OnProgress, Outcome
from NoduleClassifierLib.training.runs.plan import RunPlan
from NoduleClassifierLib.training.runs.train import cross_validate

_TURNS_BY_CLASS = {2: (40, 12), 3: (18, 20, 8)}  # steps of 9 and 30 degrees; of 20, 18 and 45
_RECIPE = {"copies": 17, "rotations_only": True, "balance_classes": True, "validation_share": 0}
_FIGURES = ("error", "fold_auc")


@dataclass(frozen=True)
class Protocol:
    label: str
    by_class: bool
    blank_corners: bool = False  # the paper does not say whether it turns the slice or the cut patch


PROTOCOLS = {
    "clean": Protocol("clean", by_class=False),
    "slice": Protocol("paper's, slice turned", by_class=True),
    "patch": Protocol("paper's, patch turned", by_class=True, blank_corners=True),
}


class Turned(Classification):
    def __init__(self, plan: RunPlan, device: torch.device, protocol: Protocol, noise: bool) -> None:
        preprocessing = plan.architecture.preprocessing
        assert plan.rule and isinstance(preprocessing, MultiViewVolume)
        super().__init__(plan.task_setup(device))
        self._protocol = protocol
        if protocol.by_class:
            self._versions = torch.tensor(_TURNS_BY_CLASS[len(plan.rule.classes)])[plan.labels]
        if noise:
            self._patches.copy_(0.4 * torch.rand(self._patches.shape))
        if protocol.blank_corners:
            self._patches = nn.functional.pad(self._without_margin(), [self._margin] * 4)

    def scores(self, network: nn.Module, nodules: Sequence[int]) -> list[dict[str, Any]]:
        """Each nodule's "logits", as [copy, class]. The clean protocol scores only the original."""
        if not self._protocol.by_class:
            return super().scores(network, nodules)
        copies = (self._augmented(self._patches_of([nodule])) for nodule in nodules)
        device = self._patches.device
        return [
            {"logits": network(self._inputs(patches, maps.to(device)))["logits"].tolist()}
            for patches, maps in copies
        ]


def leak(runner: StudyRunner) -> str:
    scale, parts = runner.scale, []
    for labels in (LabelSource.DIAGNOSIS, LabelSource.DIAGNOSIS3):
        options, rows, records = replace(scale.leak, labels=labels), [], []
        for name, protocol in PROTOCOLS.items():
            row = [protocol.label]
            for patches in ("ct", "noise"):
                method = partial(_cross_validate, protocol=protocol, noise=patches == "noise")
                records.append(
                    runner.run(scale.leak_network, options, method, f"{name}-{patches}", **_RECIPE)
                )
                row += tables.figure_cells(metrics.estimate(records[-1].predictions), _FIGURES)
            rows.append(
                row + tables.figure_cells(metrics.estimate(records[-1].predictions, DIAMETER), _FIGURES)
            )
        sources = ("CT", "Noise", "Diameter")
        headings = [
            "Protocol",
            *(f"{source}: {tables.HEADINGS[name]}" for source in sources for name in _FIGURES),
        ]
        counts = metrics.class_counts(records[0].predictions, len(records[0].classes))
        angle = f"Knowing the angle alone, the paper's protocol would err on {error_from_angle(counts):.1%}."
        parts += [
            f"{scale.leak_network}. {describe_settings(records)} {angle}",
            tables.markdown_table(headings, rows),
        ]
    return "\n\n".join(parts)


def error_from_angle(nodules_by_class: Sequence[int]) -> float:
    """The error of calling each copy the class that is commonest at its angle."""
    at_angle: dict[Fraction, Counter[int]] = defaultdict(Counter)
    for label, turns in enumerate(_TURNS_BY_CLASS[len(nodules_by_class)]):
        for turn in range(turns):
            at_angle[Fraction(turn, turns)][label] = nodules_by_class[label]
    right = sum(max(counts.values()) for counts in at_angle.values())
    return 1 - right / sum(counts.total() for counts in at_angle.values())


def _cross_validate(
    plan: RunPlan, cluster: Cluster, out: Path, on_progress: OnProgress, *, protocol: Protocol, noise: bool
) -> RunRecord:
    task = Turned(plan, cluster.device, protocol, noise)
    return cross_validate(
        plan, cluster, out, on_progress, task, partial(_predictions, plan, protocol=protocol)
    )


def _predictions(plan: RunPlan, outcome: Outcome, protocol: Protocol) -> list[Prediction]:
    """Each scored copy is one. As in the paper, the likeliest class is called, without calibration."""
    split, records, labels = outcome.split, plan.data.records, plan.labels
    turns = np.array(_TURNS_BY_CLASS[len(set(labels))])[np.array(labels)] if protocol.by_class else None
    learned: Array = np.repeat(split.learning, 1 if turns is None else turns[split.learning])
    decision = choose_decision(
        0.5, np.array([records[i].diameter_mm for i in learned]), np.array(labels)[learned]
    )
    return [
        Prediction.of(
            Subject.of(records[i], labels[i]),
            chances,
            decision,
            repeat=split.repeat,
            fold=split.fold,
        )
        for i, scores in zip(split.held_out, outcome.held_out, strict=True)
        for chances in class_probabilities(np.array(scores["logits"]))
    ]
