"""The names that the command takes, apart from their code so that ``--help`` imports nothing."""

RECIPES = (
    "ssml-lbp",
    "ssml-hog",
    "dsmm",
    "fusion",
    "ssml-face",
    "fusion-face",
    "ssml-paper-lbp",
    "ssml-paper-hog",
    "dsmm-paper",
)
DATASETS = ("synthetic", "kinfacew-i", "kinfacew-ii", "tskinface", "cornell", "fiw", "rfiw")
DETECTORS = ("yunet", "cascade")
CACHE_VARIABLE = "KINLEARN_CACHE_DIR"
_OTHER_SPELLINGS = {
    "kinfacew-1": "kinfacew-i",
    "kinfacew-2": "kinfacew-ii",
    "cornell-kinface": "cornell",
    "rfiw-test": "rfiw",
    "synthetic-faces": "synthetic",
}


def dataset_name(spelling: str) -> str:
    """Return the one of ``DATASETS`` that a name means, if any: "KinFaceW-II" is "kinfacew-ii"."""
    name = str(spelling).lower().replace(" ", "-").replace("_", "-")
    name = _OTHER_SPELLINGS.get(name, name)
    return name if name in DATASETS else spelling
