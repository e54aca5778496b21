"""SFace as a backbone: its convolutions, and a projection of their last map."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..._networks import sface
from ..._networks.files import pinned_network, read_network
from ..._networks.pretrained import IMAGENET_MEAN, IMAGENET_SPREAD
from ..._pairs.pairs import Pairs
from ..._utils.arrays import thinned
from ..._utils.typing import Array, PathLike
from ...preprocessing import IntraClassWhitening
from .precision import Stages

_MAP_CHANNELS, _MAP_CELLS = 1024, 7 * 7
_KEPT_CHANNELS, _WIDTH = 128, 512
# The projection is fitted on so many pairs, and its channels on so many of their faces.
_PAIRS, _FACES_FOR_CHANNELS = 3000, 400
_PAIRS_PER_DIMENSION, _SHRINKAGE = 3, 0.6
# The learned change of the embedding moves this much slower than the convolutions.
_CHANGE_RATE = 0.5
# A CPU is fastest on so few faces that their activations stay in its cache.
_FACES_AT_ONCE, _FACES_AT_ONCE_IN_TRAINING = 2, 8


class _Pixels(nn.Module):
    """Turns the input that every backbone gets into SFace's own."""

    def forward(self, x: Tensor) -> Tensor:
        mean, spread = 255 * x.new_tensor([IMAGENET_MEAN, IMAGENET_SPREAD])[:, :, None, None]
        return (x * spread + (mean - sface.PIXEL_CENTRE)) / sface.PIXEL_SPREAD


class _InBlocks(Stages):
    """Stages that take a few faces at a time, which only a network without batch norms may."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return super().forward(x)
        blocks = x.split(_FACES_AT_ONCE_IN_TRAINING if self.reduced else _FACES_AT_ONCE)
        return torch.cat(list(map(super().forward, blocks)))


def trunk(weights: PathLike | None, last_stage: str) -> Stages:
    """Return SFace's stages, with the weights of its ONNX file or random ones."""
    if last_stage != sface.STAGES[-1]:
        raise ValueError(f"SFace is used up to {sface.STAGES[-1]!r}, not up to {last_stage!r}.")
    network = sface.sface()
    if weights is not None:
        file = pinned_network("sface") if weights == "pretrained" else read_network(weights)
        network.load_state_dict(sface.state_from(file))
    stages = _InBlocks()
    for name, stage in [("pixels", _Pixels()), *network.named_children()]:
        stages.add_module(name, stage)
    return stages


class Projection(nn.Module):
    """A linear map from SFace's last map to an embedding.

    It is a whitening, which is fitted once before training, and then a small learned change.
    """

    def __init__(self) -> None:
        super().__init__()
        self.channels = nn.Buffer(torch.zeros(_MAP_CHANNELS, _KEPT_CHANNELS))
        self.mean = nn.Buffer(torch.zeros(_MAP_CELLS * _KEPT_CHANNELS))
        self.components = nn.Buffer(torch.zeros(_MAP_CELLS * _KEPT_CHANNELS, _WIDTH))
        self.change = nn.Parameter(torch.zeros(_WIDTH, _WIDTH))

    def _fewer_channels(self, maps: Tensor) -> Tensor:
        return (maps.flatten(2).mT.to(self.channels.dtype) @ self.channels).flatten(1)

    def forward(self, maps: Tensor) -> Tensor:
        embedded = (self._fewer_channels(maps) - self.mean) @ self.components
        return functional.normalize(self.changed(embedded)) * _WIDTH**0.5

    def changed(self, rows: Tensor) -> Tensor:
        return rows + _CHANGE_RATE * rows @ self.change

    @torch.no_grad()
    def fit(self, maps_of: Callable[[Array], Iterator[Tensor]], kin_pairs: Pairs) -> None:
        """Keep the channels' principal axes, and whiten what is left within the kin pairs.

        ``maps_of`` yields the maps of some faces, a block at a time.
        """
        pairs = thinned(kin_pairs, _PAIRS)
        sample = thinned(pairs.faces, _FACES_FOR_CHANNELS)
        maps = torch.cat([block.cpu().float() for block in maps_of(sample)])
        cells = (maps - maps.mean(dim=0)).movedim(1, 3).flatten(0, 2)
        self.channels.copy_(torch.linalg.eigh(cells.T @ cells).eigenvectors[:, -_KEPT_CHANNELS:])

        faces = np.vstack(
            [self._fewer_channels(block).cpu().numpy() for block in maps_of(pairs.faces)]
        )
        width = min(_WIDTH, max(2, len(pairs) // _PAIRS_PER_DIMENSION))
        whitening = IntraClassWhitening(width, shrinkage=_SHRINKAGE)
        whitening.fit(pairs.with_faces(faces), np.ones(len(pairs)))
        self.mean.copy_(torch.tensor(whitening.mean_).float())
        self.components[:, : whitening.n_components_].copy_(
            torch.tensor(whitening.components_.T).float()
        )
