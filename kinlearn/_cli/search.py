"""``kinlearn search``."""

from argparse import Namespace
from pathlib import Path

from scipy.special import expit
from tabulate import tabulate

from .._tasks.gallery import rank_gallery
from ..datasets._folders import image_files
from .common import load_model, photos, to_json


def run(args: Namespace) -> None:
    files = {
        file.resolve(): file
        for path in map(Path, args.gallery)
        for file in (image_files(path, recursive=True) if path.is_dir() else [path])
    }
    files.pop(Path(args.probe).resolve(), None)
    if not files:
        raise ValueError(f"The gallery {' '.join(args.gallery)} holds no image but the probe.")
    gallery = photos(files.values(), args)
    model = load_model(args.model)
    (found,), (scores,) = rank_gallery(model, photos([args.probe], args), gallery, args.top)
    rows = [
        {"rank": rank, "probability": float(expit(score)), "image": gallery[i]}
        for rank, (i, score) in enumerate(zip(found, scores, strict=True), 1)
    ]
    print(to_json(rows) if args.json else tabulate(rows, "keys", floatfmt=".3f"))
