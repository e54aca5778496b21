"""``kinlearn benchmark``."""

import os
from argparse import Namespace

from .._models.recipes import make_verifier
from .._names import DATASETS, dataset_name
from .._reports import PAGE_SUFFIXES
from .._utils.extras import require_extra
from .._utils.files import check_output
from ..datasets._registry import load_protocol
from ..evaluation._benchmark import run_benchmark
from ..evaluation._report import write_report
from ..preprocessing import add_cropper
from .common import choose_detector, load_usable_pairs, to_json
from .console import show


def run(args: Namespace) -> None:
    name = dataset_name(args.dataset)
    if args.different_photos and name != "fiw":
        raise ValueError("--different-photos applies to --dataset fiw alone.")
    if args.report:
        require_extra("plot", "--report")
        check_output(args.report, [args.dataset], PAGE_SUFFIXES)
    elif args.report_faces:
        raise ValueError("--report-faces needs --report.")
    if name in DATASETS:
        sets = load_protocol(
            name, args.data_home, args.seed, different_photos=args.different_photos
        )
        model = make_verifier(args.recipe, dataset=name)
        if name == "rfiw":
            # Only its validation faces come aligned, and their threshold must hold for the rest.
            model = add_cropper(model)
    elif os.path.exists(args.dataset):
        model = make_verifier(args.recipe)
        model = choose_detector(model if args.cropped else add_cropper(model), args)
        sets = {"data": load_usable_pairs(args.dataset, model, args)}
    else:
        raise ValueError(f"{args.dataset!r} is no file, folder or one of {', '.join(DATASETS)}.")
    findings = run_benchmark(
        **sets,
        model=choose_detector(model, args),
        recipe=args.recipe,
        per_relation=args.per_relation,
        audit=args.audit or bool(args.report),
        n_jobs=args.n_jobs,
    )
    show(to_json(findings.as_dict()) if args.json else findings)
    if args.report:
        write_report(findings, args.report, faces=args.report_faces)
