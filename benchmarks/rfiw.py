"""Regenerate the results on RFIW's test list, with thresholds from its validation list."""

from functools import cache

from common import main

from kinlearn import make_verifier
from kinlearn._utils.workers import using_workers
from kinlearn.datasets import load_rfiw
from kinlearn.evaluation._benchmark import run_benchmark
from kinlearn.evaluation._formats import percent
from kinlearn.preprocessing import add_cropper

PLAIN = "ssml-face, look_alikes=False"


@cache
def _sets():
    return {name: load_rfiw(name) for name in ("train", "validation", "test")}


def _others():
    return {name: _sets()[name] for name in ("train", "validation")}


@cache
def _benchmark(name):
    recipe = name.split(",")[0]
    model = make_verifier(recipe, look_alikes=False if name == PLAIN else None)
    return run_benchmark(_sets()["test"], add_cropper(model), recipe, **_others())


def _figures(result):
    found = result.summary()
    interval = f"{percent(found['low'])} to {percent(found['high'])}"
    print(found, flush=True)
    return [percent(found["accuracy"]), interval, percent(found["auc"])]


def rfiw():
    rows = [
        [
            name,
            *_figures((found := _benchmark(name)).result),
            percent(found.audit.model_look_alike.accuracy),
        ]
        for name in ("ssml-lbp", "ssml-face", PLAIN, "fusion-face")
    ]
    return ["Recipe", "Accuracy", "95% interval", "AUC", "Look-alikes"], rows


if __name__ == "__main__":
    with using_workers(-1):
        main(__doc__, [rfiw])
