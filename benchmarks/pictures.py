"""Draw the pictures that open the results and speed pages, from the manual's own tables."""

import re

from common import TABLES
from matplotlib.figure import Figure

from kinlearn.evaluation import published_results


def _column(table, name):
    """Map each row's first cell to the number in one of its columns."""
    lines = (TABLES / f"{table}.rst").read_text("utf-8").splitlines()
    header, *rows = (re.split(r"\s{2,}", line.strip()) for line in lines if line[0] != "=")
    return {row[0]: float(row[header.index(name)].rstrip("x")) for row in rows}


def _draw(name, values, label, start, form):
    figure = Figure((7, 0.9 + 0.36 * len(values)), layout="constrained")
    ax = figure.subplots()
    colours = ["0.7" if "published" in key else "#2b6cb0" for key in values]
    bars = ax.barh(
        [*values], [value - start for value in values.values()], left=start, color=colours
    )
    ax.bar_label(bars, [form.format(value) for value in values.values()], padding=3)
    ax.set(xlabel=label, xmargin=0.1)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(TABLES.parent / f"{name}.png", dpi=110)


if __name__ == "__main__":
    winner = published_results("RFIW test")[0]
    accuracy = _column("rfiw", "Accuracy") | {f"{winner.method}, published": winner.accuracy}
    _draw(
        "results", accuracy, "Accuracy on RFIW's test list, in percent (chance is 50)", 50, "{:.1f}"
    )
    ratios = _column("networks", "Ratio") | _column("photos_to_scores", "Ratio")
    _draw("speed", ratios, "Times as fast as OpenCV, on one thread", 0, "{:.1f}x")
