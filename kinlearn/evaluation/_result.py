"""Held-out scores, and what can be read from them."""

import re
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from tabulate import tabulate

from .._tasks.triples import join_parents
from .._utils.parameters import check_number, check_option
from .._utils.typing import Array
from . import _metrics


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What :func:`evaluate` returns. Every array has one entry for each tested pair.

    Accuracy is the mean over relations, with kin and non-kin counting the same. All
    figures are shares between 0 and 1.

    Attributes
    ----------
    rows : ndarray
        The pairs' rows in the data set, in ascending order.
    kin, accepted : ndarray of bool
        The true and the predicted labels.
    scores, probabilities : ndarray
        The held-out decision function, and the probability of kin (NaN if there is none).
    relation, fold : ndarray
        Each pair's relation, and the number of its split, from 1.
    families : ndarray of shape (n_pairs, 2)
        The families of its two faces.
    setting : str
        How the model was trained and tested.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import evaluate
    >>> result = evaluate(make_verifier("ssml-hog"), make_kin_faces(60))
    >>> [row["fold"] for row in result.table(by="fold")]
    [1, 2, 3, 4, 5, 'mean']
    """

    rows: Array
    kin: Array
    accepted: Array
    scores: Array
    probabilities: Array
    relation: Array
    fold: Array
    families: Array
    setting: str

    @property
    def _weights(self) -> Array:
        return _metrics.row_weights(self.kin, _metrics.cell_codes(self.relation))

    @property
    def accuracy(self) -> float:
        """The accuracy at the threshold that was chosen in training."""
        return float(self._weights @ (self.accepted == self.kin))

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% confidence interval for the accuracy, with each family as one unit."""
        return _metrics.accuracy_interval(self.accepted == self.kin, self._weights, self.families)

    @property
    def best_threshold_accuracy(self) -> float:
        """The accuracy with each test fold cut at its own best threshold, which flatters."""
        cell = _metrics.cell_codes(self.fold, self.relation)
        return _metrics.best_threshold_accuracy(self.kin, self.scores, cell)

    def summary(self, far: float = 0.1) -> dict[str, float]:
        """Return the main figures.

        They are "pairs", "accuracy" with its interval "low" and "high", "auc", the equal error
        rate "eer", the true accept rate "tar" at the false accept rate ``far``, and the
        expected calibration error "ece".
        """
        low, high = self.interval
        return {
            "pairs": len(self.rows),
            "accuracy": self.accuracy,
            "low": low,
            "high": high,
            **_metrics.ranking_metrics(self.kin, self.scores, check_number("far", far, top=1)),
            "ece": _metrics.calibration_error(self.kin, self.probabilities),
        }

    def subset(self, keep: Any) -> "Evaluation":
        """Return the evaluation of some pairs, chosen by a mask or by positions."""
        names = [field.name for field in fields(self) if field.name != "setting"]
        return replace(self, **{name: getattr(self, name)[keep] for name in names})

    def for_triples(self, triples: Array) -> "Evaluation":
        """Judge father and mother together, given the rows of their two pairs for each child."""
        if not np.isin(triples, self.rows).all() or (np.diff(self.rows) == 0).any():
            raise ValueError("Each pair of a triple must have been tested exactly once.")
        father, mother = np.searchsorted(self.rows, np.transpose(triples))
        scores = join_parents(self.scores[father], self.scores[mother])
        return replace(
            self.subset(father),
            scores=scores,
            accepted=scores > 0,
            probabilities=expit(scores),
            relation=np.array([f"fm{name[-1]}" for name in self.relation[father]]),
        )

    def table(self, by: str = "relation", far: float = 0.1) -> list[dict[str, Any]]:
        """Return :meth:`summary` for each "relation" or "fold", and last for all pairs."""
        check_option("by", by, ("relation", "fold"))
        column = getattr(self, by)
        values = np.unique(column).tolist()
        parts = [(v, self.subset(column == v)) for v in values] if len(values) > 1 else []
        return [{by: name, **part.summary(far)} for name, part in [*parts, ("mean", self)]]

    def to_frame(self, by: str = "relation", far: float = 0.1) -> Any:
        """Return :meth:`table` as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.table(by, far)).set_index(by)

    def to_markdown(self, by: str = "relation", far: float = 0.1) -> str:
        """Return :meth:`table` in Markdown, in percent."""
        return format_table(self.table(by, far), "pipe", far)

    def to_latex(self, by: str = "relation", far: float = 0.1) -> str:
        """Return :meth:`table` as a booktabs table, in percent."""
        return format_table(self.table(by, far), "latex_booktabs", far)

    def __str__(self) -> str:
        return f"{self.setting}\n{format_table(self.table(), 'simple')}"

    def __repr__(self) -> str:
        return f"<Evaluation: accuracy {self.accuracy:.3f} on {len(self.rows)} pairs>"


def percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{100 * share:.1f}"


def format_table(table: list[dict[str, Any]], style: str, far: float = 0.1) -> str:
    by = next(iter(table[0]))
    headers = [by, "pairs", "accuracy", "95% interval", "AUC", "EER", f"TAR@{100 * far:g}%", "ECE"]
    rows = [
        [
            re.sub(r"([\\|<>\[\]*_`&])", r"\\\1", str(row[by])) if style == "pipe" else row[by],
            row["pairs"],
            percent(row["accuracy"]),
            f"{percent(row['low'])} to {percent(row['high'])}",
            *(percent(row[name]) for name in ("auc", "eer", "tar", "ece")),
        ]
        for row in table
    ]
    return tabulate(rows, headers, style, disable_numparse=True, colalign=["left"] + 7 * ["right"])


class Comparison(NamedTuple):
    difference: float
    low: float
    high: float
    p_value: float


def compare(first: Evaluation, second: Evaluation) -> Comparison:
    """Test whether two models differ in accuracy on the same pairs, respecting families.

    Parameters
    ----------
    first, second : Evaluation
        Results on one data set and its splits.

    Returns
    -------
    namedtuple
        The ``difference``, first minus second; its 95% interval ``low`` and ``high``; and the
        two-sided ``p_value``.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import compare, evaluate
    >>> data = make_kin_faces(60)
    >>> lbp, hog = (evaluate(make_verifier(name), data) for name in ("ssml-lbp", "ssml-hog"))
    >>> outcome = compare(lbp, hog)
    >>> outcome.low < outcome.difference < outcome.high
    True
    """
    for name in ("rows", "kin", "fold", "families"):
        if not np.array_equal(getattr(first, name), getattr(second, name)):
            raise ValueError(f"The two evaluations differ in {name}, so they cannot be paired.")
    gain = 1.0 * (first.accepted == first.kin) - (second.accepted == second.kin)
    difference = float(first._weights @ gain)
    error = float(np.sqrt(_metrics.family_variance(gain, first._weights, first.families)))
    law = _metrics.sampling_law(first.families)
    half = float(law.ppf(0.975)) * error
    p_value = float(2 * law.sf(abs(difference) / max(error, 1e-12)))
    return Comparison(difference, difference - half, difference + half, p_value)
