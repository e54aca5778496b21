"""Running a kinship model on whole sets of faces."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from ..._scoring.templates import Templates
from ..._utils.arrays import blocks, count_parts, lengths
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


def pairs_at_once(width: int) -> int:
    return max(_FEWEST_PAIRS_AT_ONCE, _NUMBERS_AT_ONCE // width)


def for_scoring(model: RelationNetwork) -> RelationNetwork:
    """On features double precision is cheap, and a score is then the same in any batch."""
    is_cheap = not model.on_images and next(model.parameters()).is_cpu
    return deepcopy(model).double().eval() if is_cheap else model.eval()


@torch.no_grad()
def encode_faces(model: RelationNetwork, faces: Array) -> Templates:
    """Return the network's ``output`` for each face. As an embedding it keeps a vector's length."""
    output = embed_faces(model, faces)
    return Templates(
        output=output.cpu().numpy(),
        gain=model.gain(output).cpu().numpy(),
        length=np.ones((len(faces), 1)) if model.on_images else lengths(faces),
        embedding=lambda t: t.output.reshape(len(t), -1).astype(float) * t.length,
    )


@torch.no_grad()
def compare_faces(
    model: RelationNetwork, first: Templates, second: Templates, index: Array, *, symmetric: bool
) -> Array:
    """Return the logits. ``symmetric`` averages both orders."""
    device, logits = next(model.parameters()).device, []
    for rows in blocks(len(index), pairs_at_once(first.output[0].size)):
        i, j = index[rows].T
        arrays = first.output[i], second.output[j], (first.gain[i] + second.gain[j]) / 2
        a, b, gain = (torch.as_tensor(array, device=device) for array in arrays)
        logit = model.compare(a, b, gain)
        logits.append((logit + model.compare(b, a, gain)) / 2 if symmetric else logit)
    return torch.cat(logits).cpu().double().numpy()  # Apple's GPUs have no double precision.
