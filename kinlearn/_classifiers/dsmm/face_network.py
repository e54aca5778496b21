"""SFace as a backbone: its convolutions, and a projection of their last map."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..._networks import sface
from ..._networks.files import pinned_network, read_network
from ..._networks.pretrained import IMAGENET_MEAN, IMAGENET_SPREAD
from ..._pairs.pairs import Pairs
from ..._utils.typing import Array, PathLike
from ...preprocessing import IntraClassWhitening
from ..ssml import SSMLClassifier

_MAP_CHANNELS, _MAP_CELLS = 1024, 7 * 7
_KEPT_CHANNELS, _WIDTH = 128, 512
_FACES_FOR_CHANNELS = 400
# A CPU is fastest on so few faces that their activations stay in its cache.
_FACES_AT_ONCE = 8


class _Pixels(nn.Module):
    """Turns the input that every backbone gets into SFace's own."""

    def forward(self, x: Tensor) -> Tensor:
        mean, spread = 255 * x.new_tensor([IMAGENET_MEAN, IMAGENET_SPREAD])[:, :, None, None]
        return (x * spread + (mean - sface.PIXEL_CENTRE)) / sface.PIXEL_SPREAD


class Stages(nn.Sequential):
    """Consecutive stages, which run in bfloat16 while ``reduced`` is set."""

    reduced = False

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return super().forward(x)
        with torch.autocast("cpu", enabled=self.reduced):
            return torch.cat(list(map(super().forward, x.split(_FACES_AT_ONCE))))


@contextmanager
def reduced_precision(model: nn.Module) -> Iterator[None]:
    """Let SFace train in bfloat16 on a CPU that computes in it, which is three times as fast."""
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # Older torch lacks it.
    parts = [part for part in model.modules() if isinstance(part, Stages)]
    for part in parts:
        part.reduced = bool(capabilities.get("avx512_bf16"))
    try:
        yield
    finally:
        for part in parts:
            part.reduced = False


def trunk(weights: PathLike | None, last_stage: str) -> Stages:
    """Return SFace's stages, with the weights of its ONNX file or random ones."""
    if last_stage != sface.STAGES[-1]:
        raise ValueError(f"SFace is used up to {sface.STAGES[-1]!r}, not up to {last_stage!r}.")
    network = sface.sface()
    if weights is not None:
        file = pinned_network("sface") if weights == "pretrained" else read_network(weights)
        network.load_state_dict(sface.state_from(file))
    stages = Stages()
    for name, stage in [("pixels", _Pixels()), *network.named_children()]:
        stages.add_module(name, stage)
    return stages


class Projection(nn.Module):
    """A linear map from SFace's last map to an embedding, which is fitted once before training."""

    def __init__(self) -> None:
        super().__init__()
        self.channels = nn.Buffer(torch.zeros(_MAP_CHANNELS, _KEPT_CHANNELS))
        self.mean = nn.Buffer(torch.zeros(_MAP_CELLS * _KEPT_CHANNELS))
        self.components = nn.Buffer(torch.zeros(_MAP_CELLS * _KEPT_CHANNELS, _WIDTH))

    def _reduced(self, maps: Tensor) -> Tensor:
        return (maps.flatten(2).mT.to(self.channels.dtype) @ self.channels).flatten(1)

    def forward(self, maps: Tensor) -> Tensor:
        embedded = (self._reduced(maps) - self.mean) @ self.components
        return functional.normalize(embedded) * _WIDTH**0.5

    @torch.no_grad()
    def fit(self, maps_of: Callable[[Array], Iterator[Tensor]], pairs: Pairs, kin: Array) -> None:
        """Keep the channels' principal axes, and then map to SSML's space.

        ``maps_of`` yields the maps of some faces, a block at a time.
        """
        sample = pairs.faces[:: -(-len(pairs.faces) // _FACES_FOR_CHANNELS)]
        maps = torch.cat([block.cpu().float() for block in maps_of(sample)])
        cells = (maps - maps.mean(dim=0)).movedim(1, 3).flatten(0, 2)
        self.channels.copy_(torch.linalg.eigh(cells.T @ cells).eigenvectors[:, -_KEPT_CHANNELS:])

        faces = np.vstack([self._reduced(block).cpu().numpy() for block in maps_of(pairs.faces)])
        whitening = IntraClassWhitening()
        whitened = whitening.fit_transform(pairs.with_faces(faces), kin)
        values, axes = np.linalg.eigh(SSMLClassifier().fit(whitened, kin).metric_)
        root = (axes * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :_WIDTH]
        self.mean.copy_(torch.tensor(whitening.mean_))
        self.components[:, : root.shape[1]] = torch.tensor(whitening.components_.T @ root).float()
