"""A benchmark as one self-contained HTML page."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import clone

from .._reports import data_url, write_page
from .._scoring.parts import ModelParts
from .._utils.typing import PathLike
from ._benchmark import Benchmark
from ._displays import (
    ConvergenceDisplay,
    MetricDisplay,
    MinerWeightsDisplay,
    RocDisplay,
    ScoreDistributionDisplay,
)
from ._formats import table_cells
from ._regions import FaceRegionsDisplay


def _picture(draw: Callable[..., object]) -> str:
    from matplotlib.figure import Figure

    figure, file = Figure((5, 3.8), layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(file, format="png", dpi=150)
    return data_url(file.getvalue(), "png")


def _model_pictures(findings: Benchmark, faces: bool) -> dict[str, str]:
    data, kind = findings.data, type(ModelParts(findings.model).final_step)
    displays: dict[str, Any] = {}
    if hasattr(kind, "support_"):
        displays = {"The learned matrix": MetricDisplay, "ADMM convergence": ConvergenceDisplay}
    elif hasattr(kind, "miner_"):
        displays = {"The miner's weights": MinerWeightsDisplay}
    if not (displays or faces):
        return {}
    train, test = data.cv[0]
    source, rows = (data, train) if findings.train is None else (findings.train, slice(None))
    model = clone(findings.model).fit(source.X[rows], source.y[rows])
    pictures = {name: _picture(partial(d.from_estimator, model)) for name, d in displays.items()}
    if faces:
        pair = data.X[test[data.y[test].argmax()]]
        draw = partial(FaceRegionsDisplay.from_estimator, model, *pair)
        pictures["The regions that drive one pair's score"] = _picture(draw)
    return pictures


def write_report(findings: Benchmark, path: PathLike, *, faces: bool) -> None:
    result, has_folds = findings.result, findings.train is None
    curves = {findings.recipe: result, "colour alone": findings.audit.color}
    histograms = partial(ScoreDistributionDisplay.from_predictions, result.kin, result.scores)
    write_page(
        "benchmark.html",
        path,
        title=findings.title,
        setting=result.setting,
        tables={
            f"By {by}": table_cells(result.table(by)) for by in ["relation"] + ["fold"] * has_folds
        },
        notes=findings.notes(),
        score_pictures={
            "ROC curves": _picture(partial(RocDisplay.from_evaluations, curves)),
            "Score distributions": _picture(histograms),
        },
        model_heading="The first fold's model" if has_folds else "The model",
        model_pictures=_model_pictures(findings, faces),
    )
