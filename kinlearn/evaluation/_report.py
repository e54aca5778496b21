"""A benchmark as one self-contained HTML page."""

import base64
import io
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

from sklearn.base import clone

from .._scoring.parts import ModelParts
from .._utils.files import write_text
from .._utils.typing import PathLike
from ._benchmark import Benchmark
from ._displays import (
    ConvergenceDisplay,
    MetricDisplay,
    MinerWeightsDisplay,
    RocDisplay,
    ScoreDistributionDisplay,
)
from ._formats import format_table
from ._regions import FaceRegionsDisplay

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ccc }
tbody tr:last-child { font-weight: 600 }
img { width: 30rem; max-width: 100% }
"""


def _picture(description: str, draw: Callable[..., Any]) -> str:
    from matplotlib.figure import Figure

    figure, file = Figure((5, 3.8), layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(file, format="png", dpi=150)
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{data}">'


def _model_pictures(findings: Benchmark, faces: bool) -> list[str]:
    data, kind = findings.data, type(ModelParts(findings.model).final_step)
    displays: dict[str, Any] = {}
    if hasattr(kind, "support_"):
        displays = {"The learned matrix": MetricDisplay, "ADMM convergence": ConvergenceDisplay}
    elif hasattr(kind, "miner_"):
        displays = {"The miner's weights": MinerWeightsDisplay}
    if not (displays or faces):
        return []
    train, test = data.cv[0]
    source, rows = (data, train) if findings.train is None else (findings.train, slice(None))
    model = clone(findings.model).fit(source.X[rows], source.y[rows])
    pictures = [_picture(name, partial(d.from_estimator, model)) for name, d in displays.items()]
    if faces:
        pair = data.X[test[data.y[test].argmax()]]
        draw = partial(FaceRegionsDisplay.from_estimator, model, *pair)
        pictures.append(_picture("The regions that drive one pair's score", draw))
    title = "The first fold's model" if findings.train is None else "The model"
    return [f"<h2>{title}</h2>", *pictures]


def write_report(findings: Benchmark, path: PathLike, *, faces: bool) -> None:
    result, title = findings.result, escape(findings.title)
    curves = {findings.recipe: result, "colour alone": findings.audit.color}
    histograms = partial(ScoreDistributionDisplay.from_predictions, result.kin, result.scores)
    by_fold = ["<h2>By fold</h2>", format_table(result.table("fold"), "html")]
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
        f"<p>{escape(result.setting)}. Figures are in percent.</p>",
        "<h2>By relation</h2>",
        format_table(result.table("relation"), "html"),
        *(by_fold if findings.train is None else []),
        "<h2>What the score is made of</h2><ul>",
        *(f"<li>{escape(note)}</li>" for note in findings.notes()),
        "</ul>",
        _picture("ROC curves", partial(RocDisplay.from_evaluations, curves)),
        _picture("Score distributions", histograms),
        *_model_pictures(findings, faces),
        "<p>A score is resemblance, and no evidence of parentage.</p></html>",
    ]
    write_text(path, "\n".join(parts))
