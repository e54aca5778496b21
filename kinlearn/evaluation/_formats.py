"""Tables as plain text, Markdown, LaTeX and HTML, in which users' text stays text."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from tabulate import tabulate

Style = Literal["simple", "pipe", "latex", "html"]

_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # At the start of a row, these would be read as options of the line break before it.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_RANKING = {"auc": "AUC", "eer": "EER", "tar": "TAR@{far:g}%", "ece": "ECE"}
_ACCEPTS = {"true_accepts": "true accepts", "false_accepts": "false accepts"}


def percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{100 * share:.1f}"


def interval_text(low: float, high: float) -> str:
    return "-" if np.isnan(low) else f"{percent(low)} to {percent(high)}"


def escaped(value: object, style: Style) -> str:
    """Return text for one cell. For HTML, ``tabulate`` does the rest."""
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", str(value))
    if style == "pipe":
        return re.sub(r"([\\|<>\[\]*_`&~$])", r"\\\1", text)
    return text.translate(_LATEX) if style == "latex" else text


def grid(headers: Sequence[str], rows: Sequence[Sequence[str]], style: Style) -> str:
    """Lay out escaped cells, with names on the left and figures on the right."""
    if style != "latex":
        align = ["left"] + (len(headers) - 1) * ["right"]
        return str(tabulate(rows, headers, style, disable_numparse=True, colalign=align))
    head, *body = (f"{' & '.join(cells)} \\\\" for cells in [headers, *rows])
    begin = f"\\begin{{tabular}}{{l{'r' * (len(headers) - 1)}}}"
    return "\n".join(
        [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    )


def table_cells(table: list[dict[str, Any]], far: float = 0.1) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of ``Evaluation.table``. A user's groups show their accepts."""
    by = next(iter(table[0]))
    columns = _RANKING | (_ACCEPTS if by == "group" else {})
    headers = [by, "pairs", "accuracy", "95% interval"]
    headers += [title.format(far=100 * far) for title in columns.values()]
    rows = [
        [
            str(row[by]),
            str(row["pairs"]),
            percent(row["accuracy"]),
            interval_text(row["low"], row["high"]),
            *(percent(row[name]) for name in columns),
        ]
        for row in table
    ]
    return headers, rows


def format_table(table: list[dict[str, Any]], style: Style, far: float = 0.1) -> str:
    headers, rows = table_cells(table, far)
    head, *body = ([escaped(cell, style) for cell in row] for row in (headers, *rows))
    return grid(head, body, style)
