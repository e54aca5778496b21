"""The real data sets, where they are present."""

from functools import cache, partial

from kinlearn import datasets

LOADERS = {
    "KinFaceW-I": partial(datasets.fetch_kinfacew, "I", download_if_missing=False),
    "KinFaceW-II": partial(datasets.fetch_kinfacew, "II", download_if_missing=False),
    "TSKinFace": partial(datasets.load_tskinface, triples=True),
    "Cornell": datasets.load_cornell,
    "FIW": partial(datasets.load_fiw, different_photos=True),
}
KINFACEW = ("KinFaceW-I", "KinFaceW-II")


@cache
def _load(name):
    try:
        return LOADERS[name]()
    except FileNotFoundError as error:
        print(f"Skipping {name}: {error}")
        return None


def present(*names):
    """Return the data sets among ``names`` that are in the data home."""
    return [data for data in map(_load, names) if data is not None]
