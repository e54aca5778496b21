"""DSMM on SFace: the miner against constant weights, on RFIW.

Each variant is fitted on the training set and scored on the validation list. The test list is not
used. With ``--keep``, variants that have been run are not run again.
"""

import argparse
import tempfile
import time
from functools import cache
from pathlib import Path

from common import write_table

from kinlearn import DSMMClassifier
from kinlearn.datasets import load_rfiw
from kinlearn.evaluation import Evaluation, compare
from kinlearn.preprocessing import FaceCropper

VARIANTS = {
    "constant": {},
    "miner": {"weighting": "meta"},
}


@cache
def aligned(subset):
    data = load_rfiw(subset)
    return data, FaceCropper(112, framing="arcface").fit_transform(data.X)


def run(name, folder):
    """Return a variant's result and its minutes of fitting, from ``folder`` if they are there."""
    result, minutes = folder / f"{name}.npz", folder / f"{name}-minutes.txt"
    if not minutes.exists():
        (train, X_train), (validation, X_validation) = aligned("train"), aligned("validation")
        net = DSMMClassifier(module__backbone="sface", verbose=1, **VARIANTS[name])
        start = time.process_time()
        net.fit(X_train, train.y)
        seconds = time.process_time() - start
        Evaluation.from_scores(validation, net.decision_function(X_validation)).save(result)
        minutes.write_text(f"{seconds / 60:.0f}")
    return Evaluation.load(result), minutes.read_text()


def main(folder):
    rows = []
    for name in VARIANTS:
        result, minutes = run(name, folder)
        gain, low, high, _ = (100 * value for value in compare(result, run("constant", folder)[0]))
        against = "" if name == "constant" else f"{gain:+.1f} ({low:+.1f} to {high:+.1f})"
        figures = (f"{100 * result.summary()[key]:.1f}" for key in ("auc", "accuracy"))
        rows.append([name, *figures, against, minutes])
    headers = ["Training", "AUC", "Accuracy", "Against constant (95%)", "CPU minutes"]
    write_table("face_network", headers, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for each variant's scores")
    with tempfile.TemporaryDirectory() as scratch:
        folder = parser.parse_args().keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        main(folder)
