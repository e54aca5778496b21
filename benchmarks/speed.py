"""Time kinlearn beside its peers and at scale, and regenerate the tables of the speed page.

Run it on a quiet machine. Every timing starts with an empty descriptor cache.
"""

import os

# Set before NumPy loads, and inherited by the peers' process and by workers.
os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import peers
import torch
from common import DELTAS, GAMMAS, GRID, main
from data import present
from metric_learn_jobs import cross_validate_itml, fit_itml, search_itml, with_metric_learn
from photos import album_sizes, albums, networks, photos_to_scores, whole_rfiw
from PIL import Image
from scale import scale, start_up
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from timing import duration, peak_memory, seconds

from kinlearn import SSMLClassifier, SSMLClassifierCV, make_verifier
from kinlearn._classifiers.dsmm.precision import reduced_precision
from kinlearn._classifiers.dsmm.sampling import LabelledPairs, TrainingSet
from kinlearn.datasets import fetch_kinfacew, make_kin_faces
from kinlearn.evaluation import evaluate
from kinlearn.features import HOG, LBP
from kinlearn.preprocessing import IntraClassWhitening

HEADERS = ["Job", "kinlearn", "Peak memory", "Peer", "Ratio"]


def _row(name, ours, peer_seconds, repeats=5):
    own = seconds(ours, repeats)
    row = [
        name,
        duration(own),
        peak_memory(ours),
        duration(peer_seconds),
        f"{peer_seconds / own:.1f}x",
    ]
    print(row, flush=True)
    return row


def _faces():
    return next(iter(present("KinFaceW-II")), None) or make_kin_faces(1000)


def descriptors():
    images, rows = _faces().X.faces, []
    for step, peer in ((LBP, peers.skimage_lbp), (HOG, peers.skimage_hog)):
        theirs = seconds(lambda: peers.describe(peer, images), 2)
        name = f"{step.__name__}, 2,000 faces"
        plain = step(mirror=False, smoothing=0, focus=0)
        for label, ours in (("as the peer", plain), ("at its defaults", step())):
            rows.append(_row(f"{name}, {label}", lambda s=ours: s.transform(images), theirs))
    large = np.array([Image.fromarray(image).resize((112, 112)) for image in images])
    for form, faces in (("floats", images / 255), ("112 pixels", large)):
        theirs = seconds(lambda: peers.describe(peers.skimage_lbp, faces), 2)
        rows.append(_row(f"LBP, 2,000 faces, from {form}", lambda: LBP().transform(faces), theirs))
    return HEADERS, rows


def solver():
    data, rows = _faces(), []
    keep = data.cv[0][0][data.relation[data.cv[0][0]] == "fs"]
    features, y = LBP().transform(data.X[keep]), data.y[keep]
    X = IntraClassWhitening(100).fit_transform(features, y)
    X = X.with_faces(X.faces / np.linalg.norm(X.faces, axis=1, keepdims=True))
    for delta, gamma in ((5, 0.5), (10, 0.1)):
        problem = peers.PaperProblem(*np.asarray(X).transpose(1, 0, 2), 2 * y - 1, delta, gamma)
        model = SSMLClassifier(delta, gamma, identity_weight=0, negatives="listed")
        for name, solve, tol in (
            ("literal ADMM", problem.literal_admm, 1e-3),
            ("literal ADMM, tol=0.01", problem.literal_admm, 1e-2),
            ("cvxpy", problem.cvxpy, 1e-3),
        ):
            optimum = problem.objective(model.set_params(tol=tol).fit(X, y).metric_)
            found = []
            theirs = seconds(lambda: found.append(solve()), 1)
            job = f"delta={delta}, gamma={gamma}, against {name}"
            rows.append(_row(job, lambda: model.fit(X, y), theirs))
            rows[-1].append(f"{problem.objective(found[0]) / optimum - 1:+.0e}")
    theirs = with_metric_learn(fit_itml, np.asarray(X), y, 10)[1] / 10
    ours = lambda: SSMLClassifier().fit(X, y)
    rows.append([*_row("Defaults, against ITML", ours, theirs, 10), "n/a"])
    return [*HEADERS, "Peer's excess objective"], rows


def end_to_end():
    rows = []
    for data in present("KinFaceW-II"):
        paths = data.paths[data.X.index].astype(str)
        theirs = with_metric_learn(cross_validate_itml, paths, data.y, data.cv)[1]
        plain = Pipeline(make_verifier().steps)
        table = lambda: str(evaluate(plain, fetch_kinfacew("II")))
        rows.append(_row("Five folds, from JPEG files to the table", table, theirs))

        search = GridSearchCV(plain, GRID, cv=data.cv)
        path = make_pipeline(LBP(), IntraClassWhitening(), SSMLClassifierCV(DELTAS, GAMMAS))
        X, y = data.X.with_faces(data.paths), data.y
        theirs = with_metric_learn(search_itml, paths, y, data.cv)[1]
        rows.append(_row("GridSearchCV, 20 settings", lambda: search.fit(X, y), theirs, 1))
        ours = seconds(lambda: search.fit(X, y), 1)
        rows.append(
            _row("SSMLClassifierCV, against that GridSearchCV", lambda: path.fit(X, y), ours, 1)
        )
    return HEADERS, rows


def dsmm_step():
    data, rows = make_kin_faces(160), []
    for m, ratio in ((8, 4), (16, 2)):
        net = make_verifier("dsmm-paper").set_params(
            module__weights=None, max_epochs=1, train_split=None
        )
        net.set_params(batch_size=m, negative_ratio=ratio).fit(
            data.X[[0, 1, 160]], data.y[[0, 1, 160]]
        )
        pairs = LabelledPairs(data.X, data.y == 1, data.y == 1)

        def step_seconds(step, negatives):
            batches = TrainingSet(pairs, negatives, 64, False).epoch(
                m, ratio, True, net._device, (0, 0)
            )

            def run():
                step(next(batches))
                if torch.cuda.is_available():
                    torch.cuda.synchronize()

            return seconds(run, 4)

        theirs = step_seconds(lambda b: peers.literal_dsmm_step(net, b, b.meta), "independent")
        for negatives in ("shared", "independent"):
            with reduced_precision(net.module_):
                ours = step_seconds(lambda batch: net.train_step((batch, None)), negatives)
            rows.append(
                [
                    f"m={m}, C={ratio}, {negatives} negatives",
                    duration(ours),
                    duration(theirs),
                    f"{theirs / ours:.1f}x",
                ]
            )
    return ["Step", "kinlearn", "Literal loop", "Ratio"], rows


if __name__ == "__main__":
    photos = [networks, photos_to_scores, albums, album_sizes, whole_rfiw]
    fits = [solver, end_to_end, dsmm_step]
    main(__doc__, [*photos, descriptors, *fits, scale, start_up])
