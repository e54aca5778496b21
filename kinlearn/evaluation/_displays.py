"""Plots of scores and of fitted models."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import auc
from sklearn.utils.validation import check_is_fitted

from .._pairs.pairs import PairsLike
from .._pairs.validation import as_labels
from .._scoring.parts import ModelParts, log_odds
from .._utils.extras import require_extra
from .._utils.typing import Array
from ._metrics import mean_roc, roc
from ._runs import Runs, as_runs, interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Display:
    """Holds what a plot shows. After ``plot`` it has ``ax_`` and ``figure_``."""

    def plot(self, ax: "Axes | None" = None) -> Self:
        """Draw on the given matplotlib axes, or on new ones."""
        require_extra("plot", type(self).__name__)
        if ax is None:
            from matplotlib import pyplot

            _, ax = pyplot.subplots(layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self

    def _draw(self, ax: "Axes") -> None:
        raise NotImplementedError


def _fitted(estimator: BaseEstimator, attribute: str, kind: str) -> BaseEstimator:
    model = ModelParts(estimator).final_step
    check_is_fitted(model)
    if not hasattr(model, attribute):
        raise TypeError(f"This plot needs {kind}, not {type(model).__name__}.")
    return model


class RocDisplay(Display):
    """ROC curves of several methods.

    Parameters
    ----------
    curves : dict
        Maps each method's name to its false and true accept rates.
    intervals : dict, default=None
        Maps names to a 95% interval of the area under the curve, for the legend.

    Examples
    --------
    >>> from kinlearn.evaluation import RocDisplay
    >>> RocDisplay.from_predictions([0, 1, 1], {"mine": [0.1, 0.4, 0.9]}).ax_.get_xlabel()
    'False accept rate'
    """

    def __init__(
        self,
        curves: Mapping[str, tuple[Array, Array]],
        intervals: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        self.curves, self.intervals = curves, intervals or {}

    @classmethod
    def from_predictions(
        cls, y: ArrayLike, scores: Mapping[str, ArrayLike], *, ax: "Axes | None" = None
    ) -> Self:
        """Plot each method's scores of the same pairs."""
        kin, _ = as_labels(y, np.size(y))
        return cls({name: roc(kin, np.asarray(s)) for name, s in scores.items()}).plot(ax)

    @classmethod
    def from_evaluations(cls, results: Mapping[str, Runs], *, ax: "Axes | None" = None) -> Self:
        """Plot each method's held-out scores. A list of runs, one for each seed, gives their mean.

        The legend gives each area's interval over families, and over seeds where there are several.
        """
        runs = {name: as_runs(given) for name, given in results.items()}
        curves = {name: mean_roc([run.roc for run in each]) for name, each in runs.items()}
        return cls(curves, {name: interval(each, "auc") for name, each in runs.items()}).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        for name, curve in self.curves.items():
            low, high = self.intervals.get(name, (np.nan, np.nan))
            span = "" if np.isnan(low) else f", {low:.3f} to {high:.3f}"
            ax.plot(*curve, label=f"{name} (AUC {auc(*curve):.3f}{span})")
        ax.plot([0, 1], [0, 1], ":", color="grey", label="chance")
        ax.set(xlabel="False accept rate", ylabel="True accept rate", xlim=(0, 1), ylim=(0, 1.01))
        ax.legend(loc="lower right")


class CmcDisplay(Display):
    """Cumulative match curves: the share of probes with a relative within each rank.

    Parameters
    ----------
    results : dict
        Maps each method's name to what :func:`evaluate_search` returned.

    Examples
    --------
    >>> from kinlearn.evaluation import CmcDisplay
    >>> found = {"rank_1": 0.4, "rank_5": 0.7, "rank_10": 0.8, "map": 0.2}
    >>> CmcDisplay.from_results({"mine": found}).ax_.lines[0].get_xdata().tolist()
    [1, 5, 10]
    """

    def __init__(self, results: Mapping[str, Mapping[str, float]]) -> None:
        self.results = results

    @classmethod
    def from_results(
        cls, results: Mapping[str, Mapping[str, float]], *, ax: "Axes | None" = None
    ) -> Self:
        """Plot the ranks that each search reported. ``ranks=range(1, 51)`` gives a full curve."""
        return cls(results).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        for name, found in self.results.items():
            ranks = sorted(int(key.removeprefix("rank_")) for key in found if key != "map")
            shares = [found[f"rank_{rank}"] for rank in ranks]
            ax.plot(np.array(ranks), shares, ".-", label=f"{name} (mAP {found['map']:.3f})")
        ax.set(xlabel="Rank", ylabel="Probes with a relative found", ylim=(0, 1.01))
        ax.locator_params("x", integer=True)
        ax.legend(loc="lower right")


class ScoreDistributionDisplay(Display):
    """Histograms of the scores of kin and non-kin pairs.

    Parameters
    ----------
    kin : ndarray of bool
        The true labels.
    scores : ndarray
        The decision function.

    Examples
    --------
    >>> from kinlearn.evaluation import ScoreDistributionDisplay
    >>> ScoreDistributionDisplay.from_predictions([0, 1, 1], [-1, 0.5, 2]).kin
    array([False,  True,  True])
    """

    def __init__(self, kin: Array, scores: Array) -> None:
        self.kin, self.scores = kin, scores

    @classmethod
    def from_predictions(cls, y: ArrayLike, scores: ArrayLike, *, ax: "Axes | None" = None) -> Self:
        """Plot given scores."""
        return cls(as_labels(y, np.size(scores))[0], np.asarray(scores)).plot(ax)

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, X: PairsLike, y: ArrayLike, *, ax: "Axes | None" = None
    ) -> Self:
        """Plot a fitted model's scores of test pairs."""
        return cls.from_predictions(y, log_odds(estimator, X), ax=ax)

    def _draw(self, ax: "Axes") -> None:
        bins = np.histogram_bin_edges(self.scores, 30)
        for name, rows in (("non-kin", ~self.kin), ("kin", self.kin)):
            ax.hist(self.scores[rows], bins.tolist(), density=True, alpha=0.6, label=name)
        ax.axvline(0, color="black", linestyle=":", label="threshold")
        ax.set(xlabel="Score (log-odds of kin)", ylabel="Density")
        ax.legend()


class MetricDisplay(Display):
    """SSML's learned matrix, with its dropped rows and columns in grey.

    Parameters
    ----------
    metric : ndarray of shape (n_features, n_features)
        The matrix.

    Examples
    --------
    >>> import numpy as np
    >>> from kinlearn.evaluation import MetricDisplay
    >>> MetricDisplay(np.diag([2.0, 0.0, 1.0])).plot().ax_.get_title()
    'Learned matrix: 1 of 3 rows dropped'
    """

    def __init__(self, metric: Array) -> None:
        self.metric = metric

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: "Axes | None" = None) -> Self:
        """Plot a fitted ``SSMLClassifier``, or a pipeline or search that ends in one."""
        return cls(_fitted(estimator, "metric_", "an SSMLClassifier").metric_).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        kept, limit = self.metric.any(axis=1), np.abs(self.metric).max() or 1
        shown = np.where(np.outer(kept, kept), self.metric, np.nan)
        image = ax.imshow(shown, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
        title = f"Learned matrix: {(~kept).sum()} of {len(self.metric)} rows dropped"
        ax.set(facecolor="0.7", title=title, xlabel="Feature", ylabel="Feature")
        ax.figure.colorbar(image, ax=ax)


class ConvergenceDisplay(Display):
    """ADMM's residual and penalty at each iteration.

    Parameters
    ----------
    history : dict of ndarray
        An ``SSMLClassifier``'s ``history_``.

    Examples
    --------
    >>> from kinlearn.evaluation import ConvergenceDisplay
    >>> ConvergenceDisplay({"residual": [1, 0.1], "rho": [1, 1]}).plot().ax_.get_yscale()
    'log'
    """

    def __init__(self, history: Mapping[str, Array]) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: "Axes | None" = None) -> Self:
        """Plot a fitted ``SSMLClassifier``, or a pipeline or search that ends in one."""
        return cls(_fitted(estimator, "metric_", "an SSMLClassifier").history_).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        for name in ("residual", "rho"):
            ax.semilogy(
                np.arange(len(self.history[name])) + 1, self.history[name], ".-", label=name
            )
        ax.set(xlabel="Iteration", title="ADMM convergence")
        ax.legend()


class MinerWeightsDisplay(Display):
    """Where DSMM's sample weight goes in each epoch, as in Figure 4 of its paper.

    Parameters
    ----------
    history : list of dict
        A ``DSMMClassifier``'s ``history``.

    Examples
    --------
    >>> from kinlearn.evaluation import MinerWeightsDisplay
    >>> epoch = {"kin_weight": 0.5, "error_weight": 0.1, "error_rate": 0.2}
    >>> MinerWeightsDisplay([epoch]).plot().ax_.get_xlabel()
    'Epoch'
    """

    def __init__(self, history: list[dict[str, Any]]) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: "Axes | None" = None) -> Self:
        """Plot a fitted ``DSMMClassifier``, or a pipeline or search that ends in one."""
        return cls(_fitted(estimator, "miner_", "a DSMMClassifier").history.to_list()).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        for key, style, label in (
            ("kin_weight", "C0.-", "kin pairs"),
            ("error_weight", "C1.-", "wrongly scored pairs"),
            ("error_rate", "C1:", "the same without mining"),
        ):
            values = [epoch[key] for epoch in self.history]
            ax.plot(np.arange(len(values)) + 1, values, style, label=label)
        ax.set(xlabel="Epoch", ylabel="Share of the sample weight", ylim=(0, 1))
        ax.legend()
