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
