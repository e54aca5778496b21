"""Held-out scores, and what can be read from them."""

import re
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from .. import __version__
from .._scoring.calibration import Calibration
from .._tasks.triples import join_parents
from .._utils.parameters import check_number, check_option
from .._utils.typing import Array, PathLike
from ..datasets._data import DataLike, KinshipData
from . import _metrics
from ._formats import format_table
from ._guards import check_apart
from ._intervals import share_interval
from ._setting import lists_used
from ._storage import read_fields, write_fields

_ARRAYS = ("rows", "kin", "accepted", "scores", "probabilities", "relation", "fold", "families")
_ROWS_IN_A_NOTEBOOK = 14


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What :func:`evaluate` returns. Every array has one entry for each tested pair.

    All figures are shares between 0 and 1. :doc:`/evaluation` defines them.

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
    headline : {"balanced", "relations", "plain"}
        How :attr:`accuracy` counts the pairs. It comes from the data set.
    dataset, model, version : str
        The data set's name, the model with its parameters, and the version of kinlearn.
    benchmark : str or None
        The published benchmark that the data set follows.
    notes : tuple of str
        What was drawn, joined or left out.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import evaluate
    >>> result = evaluate(make_verifier("ssml-hog"), make_kin_faces(60))
    >>> [row["fold"] for row in result.table(by="fold")]
    [1, 2, 3, 4, 5, 'pooled']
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
    headline: str = "balanced"
    dataset: str = ""
    model: str = ""
    version: str = __version__
    benchmark: str | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_scores(
        cls,
        data: DataLike,
        scores: ArrayLike,
        *,
        validation: tuple[DataLike, ArrayLike] | None = None,
        setting: str = "scored elsewhere",
    ) -> Evaluation:
        """Judge the scores of a model that ran elsewhere.

        Parameters
        ----------
        data : Bunch or (X, y)
            What a loader returned, or pairs and their labels.
        scores : array-like of shape (n_pairs,)
            Log-odds, with kin above 0, each from a model that has not seen the pair's families.
            Those of pairs whose ``fold`` is -1 are ignored.
        validation : (data, scores), default=None
            Other families' pairs with their scores. The threshold and the calibration then come
            from these, and any score will do that is larger for kin.
        setting : str, default="scored elsewhere"
            How the model was trained, for tables to state.
        """
        sets = [target := KinshipData.checked(data)]
        rows = np.flatnonzero(target.fold >= 0)
        log_odds = _checked_scores(scores, target, rows)
        if validation is not None:
            sets.insert(0, held_out := KinshipData.checked(validation[0]))
            check_apart({"validation": held_out, "data": target})
            reference = _checked_scores(validation[1], held_out, np.arange(len(held_out.kin)))
            log_odds = Calibration.fit(reference, held_out.kin).log_odds(log_odds)
            setting += f", threshold from {held_out.name or 'a validation set'}"
        elif log_odds.min() >= 0 and log_odds.max() <= 1:
            raise ValueError(
                "All scores lie between 0 and 1, but log-odds are below 0 for non-kin. Convert "
                "probabilities with scipy.special.logit, or pass validation= for a threshold."
            )
        setting = ", ".join([setting, *lists_used(sets)])
        return assemble(target, rows, target.fold[rows], _metrics.judged(log_odds), setting)

    @property
    def _discounts(self) -> Array:
        if self.headline != "balanced":
            return np.ones(len(self.kin))
        return _metrics.family_discounts(self.kin, self.families)

    @property
    def weights(self) -> Array:
        """How much each pair counts in :attr:`accuracy`. The weights sum to 1."""
        if self.headline == "plain":
            return np.full(len(self.kin), 1 / len(self.kin))
        if self.headline == "relations":
            return _metrics.cell_weights(self.kin, self.relation)
        return _metrics.balance_classes(self.kin, self._discounts)

    @property
    def accuracy(self) -> float:
        """The accuracy at the threshold that was chosen without the test pairs."""
        return float(self.weights @ (self.accepted == self.kin))

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% confidence interval for the accuracy, or NaN if one family dominates."""
        return share_interval(
            (self.accepted == self.kin)[None], self.weights, self.kin, self.families
        )

    @property
    def best_threshold_accuracy(self) -> float:
        """The accuracy with each test fold cut at its own best threshold, which flatters."""
        columns = [self.fold, self.relation] if self.headline == "relations" else [self.fold]
        cell = _metrics.cell_codes(*columns)
        return _metrics.best_threshold_accuracy(self.kin, self.scores, cell)

    @property
    def roc(self) -> tuple[Array, Array]:
        """The false and the true accept rates at every threshold."""
        return _metrics.roc(self.kin, self.scores, self._discounts)

    def summary(self, far: float = 0.1) -> dict[str, float]:
        """Return the main figures.

        They are "pairs", "accuracy" with its interval "low" and "high", "auc", the equal error
        rate "eer", the true accept rate "tar" at the false accept rate ``far``, the expected
        calibration error "ece", and the model's own "true_accepts" and "false_accepts".
        """
        (low, high), discounts = self.interval, self._discounts
        far = check_number("far", far, top=1)
        return {
            "pairs": len(self.rows),
            "accuracy": self.accuracy,
            "low": low,
            "high": high,
            **_metrics.ranking_metrics(self.kin, self.scores, discounts, far),
            "ece": _metrics.calibration_error(self.kin, self.probabilities, discounts),
            **_metrics.accept_rates(self.kin, self.accepted, discounts),
        }

    def subset(self, keep: ArrayLike) -> Evaluation:
        """Return the evaluation of some pairs, chosen by a mask or by positions."""
        return replace(self, **{name: getattr(self, name)[keep] for name in _ARRAYS})

    def for_triples(self, triples: Array) -> Evaluation:
        """Judge father and mother together, given the rows of their two pairs for each child."""
        tested = np.asarray(triples)[np.isin(triples, self.rows).all(axis=1)]
        if not len(tested) or (np.diff(self.rows) == 0).any():
            raise ValueError("Each pair of a triple must have been tested exactly once.")
        notes = self.notes
        if n_untested := len(triples) - len(tested):
            notes += (f"{n_untested:,} of {len(triples):,} triples were not tested.",)
        father, mother = np.searchsorted(self.rows, tested.T)
        log_odds = join_parents(self.scores[father], self.scores[mother])
        scores, probabilities, accepted = _metrics.judged(log_odds)
        return replace(
            self.subset(father),
            scores=scores,
            accepted=accepted == 1,
            probabilities=probabilities,
            relation=np.array([f"fm{name[-1]}" for name in self.relation[father]]),
            notes=notes,
            benchmark=None,  # Its published figures are for pairs.
        )

    def _groups(self, by: ArrayLike) -> tuple[str, Array]:
        if isinstance(by, str):
            check_option("by", by, ("relation", "fold"))
            return by, getattr(self, by)
        labels = np.asarray(by)
        labels = labels.astype(str) if labels.dtype.kind not in "biu" else labels
        if labels.ndim != 1 or len(labels) <= self.rows.max():
            raise ValueError(
                "by must be 'relation', 'fold' or one label for each pair of the data set, but "
                f"has the shape {labels.shape}, and row {self.rows.max()} was tested."
            )
        return "group", labels[self.rows]

    def groups(self, by: ArrayLike = "relation") -> dict[Any, Evaluation]:
        """Return the evaluation of each "relation", each "fold", or each of your own labels."""
        column = self._groups(by)[1]
        return {value: self.subset(column == value) for value in np.unique(column).tolist()}

    def table(self, by: ArrayLike = "relation", far: float = 0.1) -> list[dict[str, Any]]:
        """Return :meth:`summary` for each of :meth:`groups`, and for all pairs "pooled".

        ``by`` may hold a label of your own for each pair of the data set, such as an age gap.
        Where the benchmark's figure is the mean over relations, a last row holds the "mean".
        """
        title, groups = self._groups(by)[0], self.groups(by)
        rows = [(name, part.summary(far)) for name, part in groups.items() if len(groups) > 1]
        is_mean = self.headline == "relations"
        pooled = (replace(self, headline="balanced") if is_mean else self).summary(far)
        totals = [("pooled", pooled)]
        if is_mean and rows and title == "relation":
            mean = {name: float(np.mean([row[name] for _, row in rows])) for name in pooled}
            low, high = self.interval
            totals.append(("mean", {**mean, "pairs": len(self.rows), "low": low, "high": high}))
        return [{title: name, **figures} for name, figures in rows + totals]

    def to_frame(self, by: ArrayLike = "relation", far: float = 0.1) -> Any:
        """Return :meth:`table` as a pandas DataFrame."""
        import pandas as pd

        frame = pd.DataFrame(self.table(by, far))
        return frame.set_index(frame.columns[0])

    def to_markdown(self, by: ArrayLike = "relation", far: float = 0.1) -> str:
        """Return :meth:`table` in Markdown, in percent."""
        return format_table(self.table(by, far), "pipe", far)

    def to_latex(self, by: ArrayLike = "relation", far: float = 0.1) -> str:
        """Return :meth:`table` as a booktabs table, in percent."""
        return format_table(self.table(by, far), "latex", far)

    def save(self, path: PathLike) -> None:
        """Write the scores and the whole setting to one ``.npz`` file. It holds no face."""
        write_fields(vars(self), path)

    @classmethod
    def load(cls, path: PathLike) -> Evaluation:
        """Read what :meth:`save` wrote. No code from the file is run."""
        return read_fields(path, cls)

    def _heading(self) -> str:
        return f"{self.dataset}: {self.setting}" if self.dataset else self.setting

    def __str__(self) -> str:
        return "\n".join([self._heading(), format_table(self.table(), "simple"), *self.notes])

    def __repr__(self) -> str:
        return f"<Evaluation: accuracy {self.accuracy:.3f} on {len(self.rows)} pairs>"

    def _repr_html_(self) -> str:
        rows = self.table()
        table = format_table(rows if len(rows) <= _ROWS_IN_A_NOTEBOOK else rows[-1:], "html")
        # Aligning each cell by itself would make up most of the text.
        table = re.sub(r' style="[^"]*"| {2,}', "", table)
        return f"<b>{escape(self._heading())}</b>{table}<p>{escape(' '.join(self.notes))}</p>"


def _checked_scores(scores: ArrayLike, data: KinshipData, rows: Array) -> Array:
    values = column_or_1d(scores, dtype=float)
    if len(values) != len(data.kin):
        raise ValueError(f"The data set holds {len(data.kin)} pairs, but got {len(values)} scores.")
    if len(bad := rows[~np.isfinite(values[rows])]):
        raise ValueError(f"{len(bad)} scores are NaN or infinite, first that of pair {bad[0]}.")
    return values[rows]


def notes_on(data: KinshipData, tested: Array) -> tuple[str, ...]:
    if n_untested := len(data.kin) - len(np.unique(tested)):
        return (*data.notes, f"{n_untested:,} of {len(data.kin):,} pairs were not tested.")
    return tuple(data.notes)


def assemble(
    data: KinshipData, rows: Array, fold: Array, outputs: Array, setting: str, model: str = ""
) -> Evaluation:
    """Join the scores, probabilities and decisions of these rows with what the data set knows."""
    scores, probabilities, accepted = outputs
    return Evaluation(
        rows=rows,
        kin=data.kin[rows],
        accepted=accepted == 1,
        scores=scores,
        probabilities=probabilities,
        relation=data.relation[rows],
        fold=fold,
        families=data.family[data.X.index[rows]],
        setting=setting,
        headline=data.headline,
        dataset=data.name,
        model=model,
        benchmark=data.benchmark,
        notes=notes_on(data, rows),
    ).subset(np.argsort(rows, kind="stable"))
