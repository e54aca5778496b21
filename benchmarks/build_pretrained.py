"""Rebuild the model that ships with kinlearn, from RFIW's training and validation sets."""

import numpy as np

from kinlearn import make_verifier
from kinlearn._models.file import write
from kinlearn._models.pretrained import PRETRAINED_FILE
from kinlearn._models.tree import Encoder
from kinlearn._utils.progress import showing_progress
from kinlearn._utils.workers import using_workers
from kinlearn.datasets import load_rfiw

# Two faces are called one person above the score that this share of relatives stay under.
RELATIVES_BELOW = 0.995


def build():
    train, validation = load_rfiw("train"), load_rfiw("validation")
    model = make_verifier("ssml-face").fit(train.X, train.y)
    model.calibrate(validation.X, validation.y)
    relatives = model.pair_similarity(validation.X[validation.y == 1])
    same_person = np.quantile(relatives, RELATIVES_BELOW)
    model.calibration_ = model.calibration_._replace(same_person=same_person)
    del model[-1].duals_  # They serve only to resume the solver.
    del model[-1].cohort_spread_  # With look_alikes it has no part in the score.
    write(model, PRETRAINED_FILE, Encoder(rounding=True), include_pinned=False)
    print(f"Wrote {PRETRAINED_FILE.name}: {PRETRAINED_FILE.stat().st_size:,} bytes")


if __name__ == "__main__":
    with showing_progress(), using_workers(-1):
        build()
