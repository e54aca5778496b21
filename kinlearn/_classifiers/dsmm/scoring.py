"""Running a kinship model on whole sets of faces."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from ..._pairs.pairs import Pairs
from ..._utils.arrays import count_parts
from ..._utils.typing import Array
from .model import RelationNetwork
from .sampling import network_input

_FACES_AT_ONCE = 64
_NUMBERS_AT_ONCE = 2**17
_FEWEST_PAIRS_AT_ONCE = 16


def _inputs(model: RelationNetwork, faces: Array) -> Iterator[Tensor]:
    like = next(model.eval().parameters())
    for block in np.array_split(faces, count_parts(len(faces), _FACES_AT_ONCE)):
        yield network_input(block, model.input_shape[-1], like.device).to(like.dtype)


def backbone_maps(model: RelationNetwork, faces: Array) -> Iterator[Tensor]:
    """Yield the backbone's output, a block of faces at a time."""
    return (model.backbone(model.frozen(x)) for x in _inputs(model, faces))


@torch.no_grad()
def embed_faces(model: RelationNetwork, faces: Array, *, mirror: bool = True) -> Tensor:
    """Return the embeddings. With ``mirror``, SFace's are averaged with their mirror images'."""

    def embed(x: Tensor) -> Tensor:
        views = (x, x.flip(3)) if mirror and model.projection is not None else (x,)
        return torch.stack([model.embed(model.frozen(view)) for view in views]).mean(dim=0)

    return torch.cat([embed(x) for x in _inputs(model, faces)])


def pairs_at_once(embedded: Tensor) -> int:
    return max(_FEWEST_PAIRS_AT_ONCE, _NUMBERS_AT_ONCE // embedded[0].numel())


@torch.no_grad()
def score_pairs(model: RelationNetwork, pairs: Pairs, *, symmetric: bool) -> Array:
    """Return the logits, with each face encoded once. ``symmetric`` averages both orders."""
    if not model.on_images and next(model.parameters()).is_cpu:
        model = deepcopy(model).double()  # Cheap here, and a score is then the same in any batch.
    embedded = embed_faces(model, pairs.faces)
    gain, logits = model.gain(embedded), []
    for rows in torch.tensor(pairs.index, device=embedded.device).split(pairs_at_once(embedded)):
        a, b, pair_gain = embedded[rows[:, 0]], embedded[rows[:, 1]], gain[rows].mean(dim=1)
        logit = model.compare(a, b, pair_gain)
        logits.append((logit + model.compare(b, a, pair_gain)) / 2 if symmetric else logit)
    return torch.cat(logits).cpu().double().numpy()  # Apple's GPUs have no double precision.
