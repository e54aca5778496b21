"""Scoring pairs with a trained kinship model."""

from copy import deepcopy

import numpy as np
import torch

from ..._pairs.pairs import Pairs
from ..._utils.typing import Array
from .model import RelationNetwork
from .sampling import network_input

_FACES_AT_ONCE = 64
_NUMBERS_AT_ONCE = 2**17


@torch.no_grad()
def embed_faces(model: RelationNetwork, faces: Array) -> torch.Tensor:
    like = next(model.eval().parameters())
    blocks = np.array_split(faces, -(-len(faces) // _FACES_AT_ONCE))
    inputs = (network_input(block, like.device, None).to(like.dtype) for block in blocks)
    return torch.cat([model.embed(model.frozen(x)) for x in inputs])


@torch.no_grad()
def score_pairs(model: RelationNetwork, pairs: Pairs, *, symmetric: bool) -> Array:
    """Return the logits, with each face encoded once. ``symmetric`` averages both orders."""
    if pairs.faces.ndim == 2 and next(model.parameters()).is_cpu:
        model = deepcopy(model).double()  # Cheap here, and a score is then the same in any batch.
    embedded = embed_faces(model, pairs.faces)
    gain, logits = model.gain(embedded), []
    step = max(16, _NUMBERS_AT_ONCE // embedded[0].numel())
    for rows in torch.tensor(pairs.index, device=embedded.device).split(step):
        a, b, pair_gain = embedded[rows[:, 0]], embedded[rows[:, 1]], gain[rows].mean(dim=1)
        logit = model.compare(a, b, pair_gain)
        logits.append((logit + model.compare(b, a, pair_gain)) / 2 if symmetric else logit)
    return torch.cat(logits).double().cpu().numpy()
