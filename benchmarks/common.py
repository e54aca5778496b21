"""Writing the tables that the manual includes."""

import argparse
from pathlib import Path

from tabulate import tabulate

TABLES = Path(__file__).resolve().parents[1] / "docs" / "tables"
# The 20 settings on which searches are timed and scored.
DELTAS, GAMMAS = [1, 2, 4, 8], [0.03, 0.1, 0.3, 1, 2]
GRID = {"ssmlclassifier__delta": DELTAS, "ssmlclassifier__gamma": GAMMAS}


def write_table(name, headers, rows, *, in_manual=True):
    if not rows:
        print(f"{name}: nothing could be run, so its table stays as it is")
        return
    align = ["left"] + ["right"] * (len(headers) - 1)
    text = tabulate(rows, headers, "rst", disable_numparse=True, colalign=align)
    print(f"\n{name}\n{text}", flush=True)
    if in_manual:
        (TABLES / f"{name}.rst").write_text(text + "\n", encoding="utf-8")


def main(description, sections, **options):
    """Run the sections named on the command line, or all. Each returns headers and rows."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=", ".join(by_name))
    chosen = parser.parse_args().sections or list(by_name)
    if unknown := set(chosen) - set(by_name):
        parser.error(f"unknown sections: {sorted(unknown)}")
    for name in chosen:
        write_table(name, *by_name[name](), **options)
