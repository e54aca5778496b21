"""Leak-free scores, the shortcut audit, and plots."""

from ._audit import ShortcutAudit, audit_shortcuts
from ._displays import (
    ConvergenceDisplay,
    MetricDisplay,
    MinerWeightsDisplay,
    RocDisplay,
    ScoreDistributionDisplay,
)
from ._evaluate import evaluate
from ._regions import FaceRegionsDisplay
from ._result import Evaluation, compare
from ._search import evaluate_search

__all__ = [
    "ConvergenceDisplay",
    "Evaluation",
    "FaceRegionsDisplay",
    "MetricDisplay",
    "MinerWeightsDisplay",
    "RocDisplay",
    "ScoreDistributionDisplay",
    "ShortcutAudit",
    "audit_shortcuts",
    "compare",
    "evaluate",
    "evaluate_search",
]
