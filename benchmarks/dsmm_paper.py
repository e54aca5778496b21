"""The DSMM paper's full schedule on KinFaceW, with and without the miner.

Each call trains for some minutes and then stops. Repeat it until it prints the table. On a GPU,
several fits run at once, because one alone leaves most of it idle.
"""

import argparse
import json
import shutil
import time
from itertools import product
from pathlib import Path

import numpy as np
import torch
from common import TABLES, write_table
from data import KINFACEW, present
from joblib import Parallel, cpu_count, delayed
from skorch.callbacks import Callback

from kinlearn import make_verifier
from kinlearn.evaluation import Evaluation, published_results

WEIGHTINGS = ("meta", "constant")
RELATIONS = ("fd", "fs", "md", "ms")
FITS_ON_A_GPU = 10
EPOCHS_SHOWN = 8


class OutOfTime(Exception):
    pass


class Deadline(Callback):
    """Ends a fit before an epoch that would not finish by the time ``end``."""

    end = np.inf  # It is no parameter, because those name the checkpoint.

    def on_epoch_begin(self, net, **kwargs):
        last = net.history[-2, "dur"] if len(net.history) > 1 else 0
        if time.time() + last > self.end:
            raise OutOfTime


def folder_of(root, data, weighting, fold):
    return root / f"{data.name}-{weighting}-{fold + 1}"


def advance(root, data, weighting, fold, end):
    """Train one fold until it is done or time is up, and tell whether it is done."""
    folder, (train, test) = folder_of(root, data, weighting, fold), data.cv[fold]
    if (folder / "scores.npy").exists():
        return True
    deadline = Deadline()
    deadline.end = end
    net = make_verifier("dsmm-paper", dataset=data.name.lower())
    net.set_params(weighting=weighting, checkpoint=folder / "checkpoint", callbacks=[deadline])
    try:
        net.fit(data.X[train], data.y[train])
    except OutOfTime:
        pass
    else:
        np.save(folder / "scores.npy", net.decision_function(data.X[test]))
        shutil.rmtree(folder / "checkpoint")
    shares = [epoch["kin_weight"] for epoch in net.history if "kin_weight" in epoch]
    (folder / "kin-share.json").write_text(json.dumps(shares))
    print(f"{folder.name}: {len(shares)} of {net.max_epochs} epochs", flush=True)
    return (folder / "scores.npy").exists()


def work_through(root, fits, end):
    """Take some fits in turn, until one runs out of time."""
    for fit in fits:
        if time.time() > end or not advance(root, *fit, end):
            break


def kin_share(root, sets):
    """The kin pairs' share of the miner's weights in the first fold, as in the paper's Figure 4."""
    rows = []
    for data in sets:
        file = folder_of(root, data, "meta", 0) / "kin-share.json"
        shares = json.loads(file.read_text()) if file.exists() else []
        if shares:
            epochs = np.unique(np.geomspace(1, len(shares), EPOCHS_SHOWN).round().astype(int))
            rows += [[data.name, str(n), f"{100 * shares[n - 1]:.1f}"] for n in epochs]
    return ["Data set", "Epoch", "Kin share"], rows


def accuracies(root, sets):
    """The results of all five folds, where those are done, under the paper's."""
    rows = []
    for data, weighting in product(sets, WEIGHTINGS):
        files = [folder_of(root, data, weighting, k) / "scores.npy" for k in range(len(data.cv))]
        if not all(file.exists() for file in files):
            continue
        scores = np.empty(len(data.y))
        for file, (_, test) in zip(files, data.cv, strict=True):
            scores[test] = np.load(file)
        result = Evaluation.from_scores(data, scores)
        figures = [result.groups()[name].accuracy for name in RELATIONS]
        figures += [result.accuracy, result.best_threshold_accuracy]
        (paper,) = (row for row in published_results(data.name) if row.method == "DSMM")
        rows.append(
            [data.name, weighting, *(f"{100 * f:.1f}" for f in figures), str(paper.accuracy)]
        )
    return ["Data set", "Weighting", *RELATIONS, "Mean", "Best threshold", "Paper's DSMM"], rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=9, help="how long this call may train")
    parser.add_argument("--folder", type=Path, default=TABLES.parents[1] / "build" / "dsmm-paper")
    on_gpu = min(FITS_ON_A_GPU, cpu_count())
    parser.add_argument("--jobs", type=int, default=on_gpu if torch.cuda.is_available() else 1)
    args = parser.parse_args()
    end, sets = time.time() + 60 * args.minutes, present(*KINFACEW)
    fits = [(data, *fit) for data in sets for fit in product(WEIGHTINGS, range(len(data.cv)))]
    Parallel(args.jobs)(
        delayed(work_through)(args.folder, fits[job :: args.jobs], end) for job in range(args.jobs)
    )
    write_table("kin_share", *kin_share(args.folder, sets))
    write_table("dsmm_paper", *accuracies(args.folder, sets))


if __name__ == "__main__":
    main()
