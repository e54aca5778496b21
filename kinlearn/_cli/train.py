"""``kinlearn train``."""

import os
from argparse import Namespace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from .._classifiers.corrected import CorrectedClassifier
from .._models.file import save
from .._models.pretrained import PRETRAINED_TERMS, load_pretrained
from .._models.recipes import make_verifier
from .._names import DATASETS, dataset_name
from .._scoring.parts import ModelParts
from .._utils.files import check_output
from ..datasets._data import KinshipData
from ..datasets._registry import load_protocol
from ..evaluation._benchmark import Benchmark, run_benchmark
from ..preprocessing import add_cropper
from .common import choose_detector, load_usable_pairs, note, to_json
from .console import show

_CORRECTION = "the corrected pretrained model"


def _model(recipe: str, dataset: str | None, args: Namespace) -> BaseEstimator:
    if recipe == _CORRECTION:
        base = load_pretrained()
        model = ModelParts(CorrectedClassifier(FrozenEstimator(base[1:]))).with_steps_before(
            base.steps[:1]
        )
    else:
        model = add_cropper(make_verifier(recipe, dataset=dataset, look_alikes=True))
    return choose_detector(model, args)


def _fit(model: BaseEstimator, recipe: str, sets: dict[str, KinshipData]) -> Benchmark | None:
    """Fit the model, and return its cross-validated result where there is one."""
    if "validation" in sets:
        model.fit(sets["train"].X, sets["train"].y)
        model.calibrate(sets["validation"].X, sets["validation"].y)
        return None
    data = sets["data"]
    model.fit(data.X, data.y)
    if len(data.cv) > 1 and all(len(np.unique(data.y[train])) == 2 for train, _ in data.cv):
        return run_benchmark(data, model, recipe)
    note("The families are too few to hold some out, so the accuracy is unknown.")
    return None


def run(args: Namespace) -> None:
    is_benchmark = dataset_name(args.pairs) in DATASETS and not os.path.exists(args.pairs)
    name = dataset_name(args.pairs) if is_benchmark else None
    recipe = args.recipe or ("ssml-face" if is_benchmark else _CORRECTION)
    check_output(args.output, [args.pairs], (".kin", ".npz"))
    if name:
        sets = load_protocol(name, args.data_home, args.seed)
        model = _model(recipe, name, args)
    else:
        model = _model(recipe, None, args)
        sets = {"data": load_usable_pairs(args.pairs, model, args)}
        check_output(args.output, sets["data"].paths)
    findings = _fit(model, recipe, sets)
    save(model, args.output)

    facts = {**(findings.as_dict() if findings else {}), "model": args.output}
    n_pairs = len(sets.get("train", sets["data"]).y)
    lines = [f"{findings}\n"] if findings else []
    lines.append(f"Saved the model, fitted on all {n_pairs:,} pairs, to {args.output}.")
    if recipe == _CORRECTION:
        facts["terms"] = f"{PRETRAINED_TERMS} This model inherits those terms."
        lines.append(facts["terms"])
    show(to_json(facts) if args.json else "\n".join(lines))
