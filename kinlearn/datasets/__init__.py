"""The kinship benchmarks, users' own pair lists, and synthetic faces."""

from ._cornell import load_cornell
from ._embeddings import with_embeddings
from ._fiw import load_fiw
from ._kinfacew import fetch_kinfacew
from ._pair_list import load_pairs, save_pairs
from ._rfiw import load_rfiw
from ._synthetic import make_kin_faces
from ._tskinface import load_tskinface

__all__ = [
    "fetch_kinfacew",
    "load_cornell",
    "load_fiw",
    "load_pairs",
    "load_rfiw",
    "load_tskinface",
    "make_kin_faces",
    "save_pairs",
    "with_embeddings",
]
