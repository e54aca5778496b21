"""The table that papers print."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from .._utils.parameters import check_option
from ._formats import Style, escaped, grid
from ._published import NO_THRESHOLD, Published, published_beside
from ._result import Evaluation
from ._runs import Runs, as_runs, interval

_FIELD_ORDER = ("bb", "ss", "sibs", "fd", "fs", "md", "ms", "gfgd", "gfgs", "gmgd", "gmgs")
_SPREAD, _INTERVAL, _BEST = "SD", ("low", "high"), "best threshold"
_COLUMNS_AT_FULL_SIZE = 6


class _Row(NamedTuple):
    method: str
    figures: dict[str, float]
    setting: str
    source: str


def _relation_columns(result: Evaluation) -> list[str]:
    names = {str(name) for name in np.unique(result.relation)}
    ordered = [name for name in _FIELD_ORDER if name in names] + sorted(names - {*_FIELD_ORDER})
    return ordered if len(names) > 1 else []


def _own_row(method: str, runs: list[Evaluation], total: str) -> _Row:
    groups = [{str(k): part.accuracy for k, part in run.groups().items()} for run in runs]
    shares = {name: [group[name] for group in groups] for name in groups[0]}
    shares[total] = [run.accuracy for run in runs]
    shares[_BEST] = [run.best_threshold_accuracy for run in runs]
    figures = {name: 100 * float(np.mean(values)) for name, values in shares.items()}
    figures |= {
        name: 100 * end for name, end in zip(_INTERVAL, interval(runs, "accuracy"), strict=True)
    }
    setting = runs[0].setting
    if len(runs) > 1:
        figures[_SPREAD] = 100 * float(np.std(shares[total], ddof=1))
        setting += f", mean of {len(runs)} runs, with a 95% interval over families and seeds"
    return _Row(method, figures, setting, "")


def _rounded(figure: float | None) -> str:
    """Round a half up, as a reader would: a published 79.55 is a little less as a float."""
    return "" if figure is None or np.isnan(figure) else f"{figure + 1e-9:.1f}"


def _chosen(rows: list[Published], published: bool | Sequence[str | Published]) -> list[Published]:
    if isinstance(published, bool):
        return [row for row in rows if published and not row.is_baseline]
    by_method = {row.method: row for row in rows}
    methods = [published] if isinstance(published, str | Published) else published
    for method in methods:
        if not isinstance(method, Published):
            check_option("A published method", method, by_method)
    return [m if isinstance(m, Published) else by_method[m] for m in methods]


class ResultsTable:
    """Accuracies in percent, with methods as rows and relations as columns.

    A note under the table gives each row's setting, and a published row's source. Where
    published thresholds are unknown, a last column gives your rows' best-threshold accuracy.

    Parameters
    ----------
    results : dict
        Maps each method's name to its :class:`Evaluation`, all on one data set. A list of them,
        one for each seed, gives their mean, and the column "SD" their standard deviation. The
        columns "low" and "high" then give a 95% interval over both families and seeds.
    published : bool or list, default=True
        Add the papers' own methods, if the data set is a benchmark. A list holds the names of
        methods to take from :func:`published_results`, and any :class:`Published` rows of yours.

    Attributes
    ----------
    columns : list of str
        The columns of figures, by their names in :meth:`to_frame`.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import ResultsTable, evaluate
    >>> result = evaluate(make_verifier("ssml-hog"), make_kin_faces(60))
    >>> ResultsTable({"SSML": result}).columns
    ['fd', 'fs', 'md', 'ms', 'pooled']
    """

    def __init__(
        self,
        results: Mapping[str, Runs],
        *,
        published: bool | Sequence[str | Published] = True,
    ) -> None:
        runs = {method: as_runs(given) for method, given in results.items()}
        if not runs:
            raise ValueError("results must map each method's name to one Evaluation or more.")
        everything = [run for several in runs.values() for run in several]
        first, relations = everything[0], _relation_columns(everything[0])
        for run in everything:
            if (run.dataset, _relation_columns(run)) != (first.dataset, relations):
                raise ValueError(
                    f"One table holds one data set and its relations, but got {first.dataset!r} "
                    f"with {relations} and {run.dataset!r} with {_relation_columns(run)}."
                )
        total = "mean" if first.headline == "relations" else "pooled"
        papers = _chosen(published_beside(first.dataset, first.benchmark), published)
        self._rows = [self._published_row(row, first, total) for row in papers]
        self._rows += [_own_row(str(method), several, total) for method, several in runs.items()]
        self.columns = [*relations, total]
        self.columns += [_SPREAD, *_INTERVAL] if len(everything) > len(runs) else []
        self.columns += [_BEST] if any(NO_THRESHOLD in row.setting for row in papers) else []

    @staticmethod
    def _published_row(row: Published, result: Evaluation, total: str) -> _Row:
        """Where only some relations were tested, the paper's mean is taken over those too."""
        tested = set(result.relation.tolist())
        accuracy = row.accuracy
        if tested < set(row.by_relation):
            accuracy = float(np.mean([row.by_relation[name] for name in tested]))
        return _Row(row.method, {**row.by_relation, total: accuracy}, row.setting, row.source)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame, with the columns "setting" and "source" last."""
        import pandas as pd

        index = pd.Index([row.method for row in self._rows], name="method")
        frame = pd.DataFrame([row.figures for row in self._rows], index).reindex(
            columns=self.columns
        )
        return frame.assign(
            setting=[row.setting for row in self._rows], source=[row.source for row in self._rows]
        )

    def _parts(self, style: Style) -> tuple[str, list[str]]:
        """Return the table, and the numbered notes that its rows point to."""
        texts = [f"{r.source}: {r.setting}." if r.source else f"{r.setting}." for r in self._rows]
        mark = "$^{{{}}}$" if style == "latex" else "({})"
        marks = {text: mark.format(i) for i, text in enumerate(dict.fromkeys(texts), 1)}
        gap = "" if style == "latex" else " "
        cells = [
            [
                escaped(row.method, style) + gap + marks[text],
                *(_rounded(row.figures.get(name)) for name in self.columns),
            ]
            for row, text in zip(self._rows, texts, strict=True)
        ]
        titles = (
            name.upper() if name in _FIELD_ORDER else name[:1].upper() + name[1:]
            for name in ("method", *self.columns)
        )
        notes = [f"{number} {escaped(text, style)}" for text, number in marks.items()]
        return grid([escaped(title, style) for title in titles], cells, style), notes

    def to_markdown(self) -> str:
        """Return the table and its notes in Markdown."""
        table, notes = self._parts("pipe")
        return "\n\n".join([table, *notes]) + "\n"

    def to_latex(self) -> str:
        """Return the table and its notes, for a ``table`` environment and the package booktabs."""
        table, notes = self._parts("latex")
        if len(self.columns) > _COLUMNS_AT_FULL_SIZE:
            table = f"{{\\scriptsize\\setlength{{\\tabcolsep}}{{2pt}}\n{table}}}"
        small = [r"\par\smallskip{\footnotesize\raggedright", *(rf"{n}\par" for n in notes), "}"]
        return "\n".join([table, *small]) + "\n"

    def __repr__(self) -> str:
        table, notes = self._parts("simple")
        return "\n".join([table, "", *notes])

    def _repr_html_(self) -> str:
        table, notes = self._parts("html")
        return f"{table}<p>{'<br>'.join(map(escape, notes))}</p>"
