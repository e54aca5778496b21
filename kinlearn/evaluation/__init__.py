"""Leak-free scores, the shortcut audit, and plots."""

from ._audit import ShortcutAudit, audit_shortcuts
from ._displays import (
    CmcDisplay,
    ConvergenceDisplay,
    MetricDisplay,
    MinerWeightsDisplay,
    RocDisplay,
    ScoreDistributionDisplay,
)
from ._evaluate import evaluate
from ._published import Published, published_results
from ._regions import FaceRegionsDisplay
from ._result import Evaluation
from ._results_table import ResultsTable
from ._runs import compare
from ._search import evaluate_search
from ._submission import write_submission

__all__ = [
    "CmcDisplay",
    "ConvergenceDisplay",
    "Evaluation",
    "FaceRegionsDisplay",
    "MetricDisplay",
    "MinerWeightsDisplay",
    "Published",
    "ResultsTable",
    "RocDisplay",
    "ScoreDistributionDisplay",
    "ShortcutAudit",
    "audit_shortcuts",
    "compare",
    "evaluate",
    "evaluate_search",
    "published_results",
    "write_submission",
]
