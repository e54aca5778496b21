"""The held-out families, which callbacks watch and which set the threshold."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from ..._pairs.balance import fair_rows
from ..._pairs.families import count_families
from ..._utils.typing import Array
from ...model_selection import KinshipShuffleSplit
from .sampling import LabelledPairs, NegativeSampler

# This many pairs of each class are plenty to validate by, and this many to set a threshold.
_ENOUGH, _ENOUGH_TRAINING = 10_000, 1500
_MOST_STRANGERS_PER_PAIR = 20


def _enough_of(rows: Array, kin: Array, seed: int, most: int = _ENOUGH) -> Array:
    """Return no more than ``most`` of the rows of each class."""
    rng = np.random.default_rng(seed)
    parts = [rng.permutation(rows[kin[rows] == label])[:most] for label in (False, True)]
    return rows[np.isin(rows, np.concatenate(parts))]


def some_of(train: LabelledPairs, seed: int) -> LabelledPairs:
    """Return enough training pairs to calibrate by, since each of their faces must be embedded."""
    return train.subset(_enough_of(np.arange(len(train)), train.kin, seed, _ENOUGH_TRAINING))


def with_more_negatives(data: LabelledPairs, seed: int) -> LabelledPairs:
    """Add drawn non-kin pairs to a small validation set, which steadies the threshold."""
    kin_pairs = data.index[data.kin]
    ratio = min(_MOST_STRANGERS_PER_PAIR, _ENOUGH // len(kin_pairs))
    if not ratio or count_families(data.families, kin_pairs) < 2:
        return data
    sampler = NegativeSampler(data, data.kin, "independent")
    index = np.vstack([data.index, sampler.draw(kin_pairs, ratio, np.random.default_rng(seed))])
    kin = np.pad(data.kin, (0, len(index) - len(data)))
    return LabelledPairs(data.with_index(index), kin, np.ones_like(kin))


def _splitter(data: LabelledPairs, train_split: Any, seed: int) -> Any:
    """Return the splitter that ``train_split`` means, or None if nothing is held out."""
    if not train_split or hasattr(train_split, "split"):
        return train_split or None
    if not isinstance(train_split, Real) or not 0 < float(train_split) < 1:
        raise ValueError(
            f"train_split must be a share such as 0.2, a kinship splitter or None, not "
            f"{train_split!r}. Other splits would put a family on both sides."
        )
    n_families = count_families(data.families, data.index[data.kin])
    if n_families * float(train_split) < 2:
        warnings.warn(f"{n_families} families are too few to hold some out.", stacklevel=6)
        return None
    return KinshipShuffleSplit(1, test_size=float(train_split), random_state=seed)


def split(
    data: LabelledPairs, train_split: Any, negatives: str, seed: int
) -> tuple[LabelledPairs, LabelledPairs | None]:
    """Return the training and the held-out pairs, in which no family outweighs the rest."""
    rng = np.random.RandomState(seed)
    data = data.subset(fair_rows(data.index, data.kin, np.asarray(data.families), rng))
    splitter = _splitter(data, train_split, seed)
    if splitter is None:
        return data, None
    kept, held_out = next(iter(splitter.split(data, data.kin)))
    valid = data.subset(_enough_of(np.arange(len(data))[held_out], data.kin, seed))
    if negatives != "listed" and valid.kin.all():
        valid = with_more_negatives(valid, seed)
    if valid.kin.all() or not valid.kin.any():
        raise ValueError("The validation split holds one class only; raise train_split.")
    return data.subset(kept), valid
