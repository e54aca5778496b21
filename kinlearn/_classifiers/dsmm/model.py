"""The kinship model: a backbone, then a head that compares two embeddings."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..._networks.pretrained import as_map
from ..._utils.parameters import check_option
from ..._utils.typing import PathLike
from .backbones import as_tensor, build_backbone
from .face_network import Projection

# The logit starts as 8 * (cosine - 0.15). Centred, it lets the miner tell a wrong label, which
# argues for a smaller scale, from a hard pair.
_COSINE_SCALE, _COSINE_CENTRE = 8.0, 0.15
# SFace's cosines are smaller, and so start with a larger weight.
_SFACE_COSINE_WEIGHT = 1.5
COHORT_SIZE = 512
_LARGEST_GAIN = 10


class RelationNetwork(nn.Module):
    """``r(h(a_1, b_1), ..., h(a_D, b_D))`` on the embeddings of two faces, as a logit.

    :class:`~kinlearn.DSMMClassifier` documents the parameters.
    """

    def __init__(
        self,
        input_shape: Sequence[int],
        backbone: nn.Module | str | None = None,
        weights: PathLike | None = "pretrained",
        last_stage: str = "auto",
        frozen: str | None = "auto",
        grid: int = 4,
        fusion: str = "relation",
        relation_units: int = 8,
        hidden_units: int = 32,
        cosine: bool = True,
        dropout: float = 0.2,
        head: type[nn.Module] | None = None,
        **head_settings: object,
    ) -> None:
        super().__init__()
        check_option("module__fusion", fusion, ("relation", "late", "early"))
        self.fusion, self.grid = fusion, grid
        self.input_shape, self.on_images = tuple(input_shape), len(input_shape) > 1
        faces_per_input = 2 if fusion == "early" else 1
        shape = (faces_per_input * input_shape[0], *input_shape[1:])
        self.frozen, self.backbone = build_backbone(backbone, shape, weights, last_stage, frozen)
        self.projection = Projection() if backbone == "sface" else None
        with torch.no_grad():
            width = self._pool(self.eval().backbone(self.frozen(torch.zeros(2, *shape)))).shape[1]

        standardized = cosine and self.on_images and self.projection is None
        self.standardize = nn.BatchNorm1d(width) if standardized else nn.Identity()
        self.dropout = nn.Dropout(dropout)
        self.head, self.cosine = _own_head(head, width, head_settings), None
        if self.head is None:
            self.h = nn.Identity() if fusion != "relation" else _mlp(2, relation_units, 2)
            self.r = _mlp(2 * width // faces_per_input, hidden_units, 1)
        elif fusion != "relation":
            raise ValueError("module__head takes the place of module__fusion, so set only one.")
        if cosine and fusion == "relation" and self.head is None:
            # Starting as a cosine classifier, r need only learn what the cosine misses.
            start = 1.0 if self.projection is None else _SFACE_COSINE_WEIGHT
            self.cosine = nn.Parameter(torch.tensor(start))
            nn.init.zeros_(self.r.get_parameter("2.weight"))
            self.cohort = nn.Buffer(torch.zeros(COHORT_SIZE, width))
        self.to(memory_format=torch.channels_last)
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.frozen.eval()
        return self

    def _pool(self, output: object) -> Tensor:
        """Turn a backbone's vectors, maps or tokens into one vector for each face."""
        x = as_tensor(output)
        if self.projection is not None:
            return self.projection(x)
        x = x.to(torch.promote_types(x.dtype, torch.float32))  # The head runs in full precision.
        if self.on_images:
            x = as_map(x)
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
            spread = (unit @ centred.T).norm(dim=1).mean()
            self.cohort.zero_()[: len(unit)] = centred / spread.clamp_min(1e-6)

    def gain(self, embedded: Tensor) -> Tensor:
        """Return a factor that damps the cosines of faces that vary much against the cohort."""
        if self.cosine is None or not self.cohort.any():
            return embedded.new_ones(len(embedded))
        spread = (functional.normalize(embedded) @ self.cohort.T).norm(dim=1)
        return 1 / spread.clamp_min(1 / _LARGEST_GAIN)

    def compare(self, a: Tensor, b: Tensor, gain: Tensor | float = 1.0) -> Tensor:
        """Return the logit for each row of two embeddings."""
        if self.head is not None:
            return _one_for_each_pair(self.head(a, b), len(a))
        if self.fusion == "early":
            return self.r(self._encode(torch.cat([a, b], dim=1)))[:, 0]
        logits: Tensor = self.r(self.h(torch.stack([a, b], dim=2)).flatten(1))[:, 0]
        if self.cosine is not None:
            similarity = gain * (functional.normalize(a) * functional.normalize(b)).sum(dim=1)
            logits = logits + _COSINE_SCALE * self.cosine * (similarity - _COSINE_CENTRE)
        return logits

    def compare_rows(self, embedded: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of the pairs ``index``, and their embeddings ``(n_pairs, 2, ...)``."""
        pairs = embedded.index_select(0, index.flatten()).unflatten(0, index.shape)
        return self.compare(*pairs.unbind(1)), pairs

    def forward(self, x: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """Like ``compare_rows``, for faces that have only passed the frozen stages."""
        return self.compare_rows(self.embed(x), index)


def _own_head(head: object, n_features: int, settings: dict[str, object]) -> nn.Module | None:
    for name in settings:
        if head is None or not name.startswith("head__"):
            raise ValueError(f"module__{name} is no parameter of the network or of a module__head.")
    if head is None:
        return None
    if not (isinstance(head, type) and issubclass(head, nn.Module)):
        raise ValueError(f"module__head must be a class of torch module, not {head!r}.")
    return head(n_features, **{name.removeprefix("head__"): v for name, v in settings.items()})


def _one_for_each_pair(logits: Tensor, n_pairs: int) -> Tensor:
    if logits.numel() != n_pairs:
        raise ValueError(
            f"module__head must give one logit for each of the {n_pairs} pairs, but its result "
            f"has the shape {tuple(logits.shape)}."
        )
    return logits.flatten()


def _mlp(n_in: int, n_hidden: int, n_out: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(n_in, n_hidden), nn.ReLU(), nn.Linear(n_hidden, n_out))
