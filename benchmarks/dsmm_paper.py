"""The DSMM paper's full schedule on KinFaceW, with the miner and with constant weights.

Each finished fold's scores are kept in ``benchmarks/results``, and are not trained again. The
tables and the picture are made from those files, which ``--tables-only`` does without training.
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np
import torch
from common import TABLES, write_table
from data import KINFACEW, present
from joblib import Parallel, delayed

from kinlearn import make_verifier
from kinlearn._classifiers.dsmm.precision import has_bfloat16
from kinlearn.evaluation import Evaluation, compare, published_results

RESULTS = Path(__file__).with_name("results")
WEIGHTINGS = {"meta": "Miner", "constant": "Constant weights"}
RELATIONS = ("fd", "fs", "md", "ms")
# The row "Unbalance Batch" of the paper's Tables 2 and 3, by relation and as the mean.
PAPERS_CONSTANT = {
    "KinFaceW-I": (75.8, 80.1, 88.2, 79.3, 80.9),
    "KinFaceW-II": (89.2, 92.0, 94.8, 94.0, 92.5),
}


def fold_file(name, weighting, number):
    return RESULTS / "dsmm-paper-folds" / f"{name.lower()}-{weighting}-{number}.json"


def run_file(name, weighting):
    suffix = "" if weighting == "meta" else f"-{weighting}"
    return RESULTS / f"dsmm-paper-{name.lower()}{suffix}.npz"


def train_fold(data, weighting, number, checkpoint):
    """Train for 200 epochs, and keep the last epoch's scores of the test fold."""
    train, test = data.cv[number - 1]
    on_gpu = torch.cuda.is_available()
    net = make_verifier("dsmm-paper", dataset=data.name.lower())
    net.set_params(weighting=weighting, checkpoint=checkpoint, verbose=1)
    if not on_gpu:
        net.set_params(negatives="shared")
    net.fit(data.X[train], data.y[train])
    record = {
        "negatives": net.negatives,
        "precision": "bfloat16" if has_bfloat16() and not on_gpu else "float32",
        "rows": test.tolist(),
        "scores": net.decision_function(data.X[test]).round(5).tolist(),
        "kin_weight": np.round(net.history[:, "kin_weight"], 4).tolist(),
    }
    file = fold_file(data.name, weighting, number)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(record) + "\n")


def finished_folds(name, weighting):
    files = sorted(
        fold_file(name, weighting, "*").parent.glob(fold_file(name, weighting, "*").name)
    )
    return [json.loads(file.read_text()) for file in files]


def save_run(data, weighting):
    """Join the finished folds into one ``Evaluation``."""
    if not (folds := finished_folds(data.name, weighting)):
        return
    scores, fold = np.zeros(len(data.y)), np.full(len(data.y), -1)
    for record in folds:
        scores[record["rows"]], fold[record["rows"]] = record["scores"], data.fold[record["rows"]]
    how = sorted({f"{record['negatives']} negatives, {record['precision']}" for record in folds})
    setting = f"200 epochs, {WEIGHTINGS[weighting].lower()}, {', '.join(how)}, relations pooled"
    result = Evaluation.from_scores({**data, "fold": fold}, scores, setting=setting)
    result.save(run_file(data.name, weighting))


def saved_runs(name):
    files = {weighting: run_file(name, weighting) for weighting in WEIGHTINGS}
    return {weighting: Evaluation.load(file) for weighting, file in files.items() if file.exists()}


def folds_label(result):
    folds = np.unique(result.fold).tolist()
    return "" if len(folds) == 5 else f" (fold {', '.join(map(str, folds))} only)"


def accuracies():
    rows = []
    for name in KINFACEW:
        (paper,) = (row for row in published_results(name) if row.method == "DSMM")
        papers = {
            "meta": [*map(paper.by_relation.get, RELATIONS), paper.accuracy],
            "constant": PAPERS_CONSTANT[name],
        }
        for weighting, result in saved_runs(name).items():
            figures = [result.groups()[relation].accuracy for relation in RELATIONS]
            figures += [result.accuracy, result.best_threshold_accuracy]
            label = f"{name}, {WEIGHTINGS[weighting].lower()}"
            rows.append([label + folds_label(result), *(f"{100 * f:.1f}" for f in figures)])
            rows.append([f"{label}, in the paper", *map(str, papers[weighting]), ""])
    return ["Run", *map(str.upper, RELATIONS), "Mean", "Best threshold"], rows


def differences():
    rows = []
    for name in KINFACEW:
        if len(runs := saved_runs(name)) == len(WEIGHTINGS):
            both = np.intersect1d(*(run.rows for run in runs.values()))
            if len(both):
                miner, constant = (run.subset(np.isin(run.rows, both)) for run in runs.values())
                difference, low, high, p_value = compare(miner, constant)
                interval = f"{100 * low:+.1f} to {100 * high:+.1f}"
                label = name + folds_label(miner)
                rows.append([label, f"{100 * difference:+.1f}", interval, f"{p_value:.2f}"])
    return ["Data set", "Miner less constant weights", "95% interval", "p"], rows


def draw_kin_share():
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.2), layout="constrained")
    ax = figure.subplots()
    for name, colour in zip(KINFACEW, ("C0", "C1"), strict=True):
        if folds := finished_folds(name, "meta"):
            shares = 100 * np.array([record["kin_weight"] for record in folds])
            epochs = np.arange(shares.shape[1]) + 1
            ax.plot(epochs, shares.T, color=colour, alpha=0.25, linewidth=0.8)
            ax.plot(epochs, shares.mean(axis=0), color=colour, label=f"{name}, mean of the folds")
    ax.set(xlabel="Epoch", ylabel="Kin pairs' share of the weight (%)", ylim=(0, 100))
    ax.legend()
    figure.savefig(TABLES.parent / "kin_share.png", dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables-only", action="store_true", help="train nothing")
    parser.add_argument("--jobs", type=int, default=1, help="how many folds to train at once")
    parser.add_argument("--checkpoint", type=Path, help="a folder, to resume a fold that is killed")
    args = parser.parse_args()
    sets = present(*KINFACEW)
    waiting = [
        (data, weighting, number)
        for data, weighting, number in product(sets, WEIGHTINGS, range(1, 6))
        if not (args.tables_only or fold_file(data.name, weighting, number).exists())
    ]
    Parallel(args.jobs, batch_size=1)(delayed(train_fold)(*job, args.checkpoint) for job in waiting)
    for data, weighting in product(sets, WEIGHTINGS):
        save_run(data, weighting)
    write_table("dsmm_paper", *accuracies())
    write_table("dsmm_miner", *differences())
    draw_kin_share()


if __name__ == "__main__":
    main()
