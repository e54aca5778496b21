"""The kinship model: a backbone, then a head that compares two embeddings."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..._networks import pretrained
from ..._utils.parameters import check_option
from ..._utils.typing import PathLike

# The logit starts as 8 * (cosine - 0.15). Centred, it lets the miner tell a wrong label, which
# argues for a smaller scale, from a hard pair.
_COSINE_SCALE, _COSINE_CENTRE = 8.0, 0.15
COHORT_SIZE = 512


class _FeatureBackbone(nn.Module):
    """A linear map that starts as the identity, between two scalings to a fixed length."""

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.change = nn.Parameter(torch.zeros(n_features, n_features))

    def forward(self, x: Tensor) -> Tensor:
        x = functional.normalize(x)
        return functional.normalize(x + x @ self.change) * len(self.change) ** 0.5


class RelationNetwork(nn.Module):
    """``r(h(a_1, b_1), ..., h(a_D, b_D))`` on the embeddings of two faces, as a logit.

    :class:`~kinlearn.DSMMClassifier` documents the parameters.
    """

    def __init__(
        self,
        input_shape: Sequence[int],
        backbone: nn.Module | None = None,
        weights: PathLike | None = "pretrained",
        last_stage: str = "layer2",
        frozen: str | None = None,
        grid: int = 4,
        fusion: str = "relation",
        relation_units: int = 8,
        hidden_units: int = 32,
        cosine: bool = True,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        check_option("module__fusion", fusion, ("relation", "late", "early"))
        self.fusion, self.grid = fusion, grid
        self.frozen: nn.Module = nn.Identity()
        self.backbone: nn.Module
        n_copies = 2 if fusion == "early" else 1
        if backbone is not None:
            self.backbone = deepcopy(backbone)
        elif len(input_shape) == 1:
            self.backbone = _FeatureBackbone(n_copies * input_shape[0])
        else:
            self._build_resnet(weights, last_stage, frozen)

        with torch.no_grad():
            sample = self.eval().frozen(torch.zeros(2, n_copies * input_shape[0], *input_shape[1:]))
            width = self._pool(self.backbone(sample)).shape[1]
        on_images = len(input_shape) > 1
        self.standardize = nn.BatchNorm1d(width) if cosine and on_images else nn.Identity()
        self.dropout = nn.Dropout(dropout)
        self.h = nn.Identity() if fusion != "relation" else _mlp(2, relation_units, 2)
        self.r = _mlp(width * (1 if fusion == "early" else 2), hidden_units, 1)
        self.cosine = None
        if cosine and fusion == "relation":
            # Starting as a cosine classifier, r need only learn what the cosine misses.
            self.cosine = nn.Parameter(torch.ones(()))
            nn.init.zeros_(self.r.get_parameter("2.weight"))
            self.cohort = nn.Buffer(torch.zeros(COHORT_SIZE, width))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.train()

    def _build_resnet(self, weights: PathLike | None, last_stage: str, frozen: str | None) -> None:
        state = None if weights is None else pretrained.read_weights("resnet18", weights)
        trunk = pretrained.build("resnet18", last_stage, state)
        if self.fusion == "early":
            first = nn.Conv2d(6, 64, 7, 2, 3, bias=False)
            first.weight.data = trunk.state_dict()["conv1.weight"].repeat(1, 2, 1, 1) / 2
            trunk.conv1 = first
        names = [name for name, _ in trunk.named_children()]
        check_option("module__frozen", frozen, (None, *names[3:]))
        if frozen is not None and self.fusion == "early":
            raise ValueError("Early fusion changes the first layer, so no stage can be frozen.")
        cut = 0 if frozen is None else names.index(frozen) + 1
        self.frozen, self.backbone = trunk[:cut].requires_grad_(False), trunk[cut:]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.frozen.eval()
        return self

    def _pool(self, x: Tensor) -> Tensor:
        if x.ndim == 4:
            x = functional.adaptive_avg_pool2d(x, min(self.grid, x.shape[-1]))
        return x.flatten(1)

    def embed(self, x: Tensor) -> Tensor:
        """Do the work that depends on one face alone, after the frozen stages."""
        return x if self.fusion == "early" else self._encode(x)

    def _encode(self, x: Tensor) -> Tensor:
        return self.dropout(self.standardize(self._pool(self.backbone(x))))

    @torch.no_grad()
    def remember(self, embedded: Tensor) -> None:
        """Keep some training faces, scaled so that their own ``gain`` is near 1."""
        if self.cosine is not None:
            unit = functional.normalize(embedded[:COHORT_SIZE])
            centred = unit - unit.mean(dim=0)
            self.cohort.zero_()[: len(unit)] = centred / (unit @ centred.T).norm(
                dim=1
            ).mean().clamp_min(1e-6)

    def gain(self, embedded: Tensor) -> Tensor:
        """Return a factor that damps the cosines of faces that vary much against the cohort."""
        if self.cosine is None or not self.cohort.any():
            return embedded.new_ones(len(embedded))
        return 1 / (functional.normalize(embedded) @ self.cohort.T).norm(dim=1).clamp_min(0.1)

    def compare(self, a: Tensor, b: Tensor, gain: Tensor | float = 1.0) -> Tensor:
        if self.fusion == "early":
            return self.r(self._encode(torch.cat([a, b], dim=1)))[:, 0]
        logits: Tensor = self.r(self.h(torch.stack([a, b], dim=2)).flatten(1))[:, 0]
        if self.cosine is not None:
            similarity = gain * (functional.normalize(a) * functional.normalize(b)).sum(dim=1)
            logits = logits + _COSINE_SCALE * self.cosine * (similarity - _COSINE_CENTRE)
        return logits

    def forward(self, x: Tensor, index: Tensor) -> Tensor:
        """Score the pairs ``index`` of the faces ``x``, which have passed the frozen stages."""
        embedded = self.embed(x)
        return self.compare(*(embedded.index_select(0, side) for side in index.T))


def _mlp(n_in: int, n_hidden: int, n_out: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(n_in, n_hidden), nn.ReLU(), nn.Linear(n_hidden, n_out))
