"""``kinlearn train``."""

import warnings
from argparse import Namespace

from .._models.file import save
from .._utils.files import check_output
from ..evaluation._benchmark import run_benchmark
from .common import own_data, to_json


def run(args: Namespace) -> None:
    data, model = own_data(args.pairs, args)
    check_output(args.output, [args.pairs, *data.paths])
    model.fit(data.X, data.y)
    findings = None
    if any(len(train) for train, _ in data.cv):
        findings = run_benchmark(data, model, args.recipe, n_jobs=args.n_jobs)
        # On a few hundred pairs, training scores alone would give overconfident probabilities.
        model[-1]._recalibrate(findings.result.scores, findings.result.kin)
    else:
        warnings.warn("One fold holds all the pairs, so the accuracy is unknown.", stacklevel=1)
    save(model, args.output)
    if args.json:
        print(to_json({**(findings.as_dict() if findings else {}), "model": args.output}))
    else:
        print(f"{findings}\n" if findings else "", end="")
        print(f"Saved the model, fitted on all {len(data.y):,} pairs, to {args.output}.")
