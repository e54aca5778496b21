"""Batches of kin pairs with freshly drawn non-kin pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ..._networks.pretrained import as_input
from ..._pairs.families import in_order_of_use
from ..._pairs.pairs import Pairs
from ..._utils.arrays import count_parts
from ..._utils.typing import Array


@dataclass
class Batch:
    """``index`` points into ``faces``, and ``kin`` is 1.0 or 0.0 for each of its rows."""

    faces: Tensor
    index: Tensor
    kin: Tensor
    seed: int = 0
    meta: Batch | None = None
    families: Tensor | None = None

    def __len__(self) -> int:
        return len(self.index)


class LabelledPairs(Pairs, Dataset[Any]):
    """Pairs as skorch's callbacks receive them. ``families`` holds integer codes."""

    def __init__(self, pairs: Pairs, kin: Array, trusted: Array) -> None:
        super().__init__(pairs.faces, pairs.index, pairs.families)
        self.kin, self.trusted = kin, trusted

    def subset(self, rows: Array) -> LabelledPairs:
        return LabelledPairs(self[rows], self.kin[rows], self.trusted[rows])


def network_input(
    faces: Array, side: int, device: torch.device, rng: np.random.Generator | None = None
) -> Tensor:
    """Cut images to ``side`` at random and flip half, or without ``rng`` cut them in the centre."""
    if faces.ndim == 2:
        return torch.tensor(faces, dtype=torch.float32, device=device)
    slack = faces.shape[1] - side
    if rng is None:
        inner = slice(slack // 2, slack // 2 + side)
        return as_input(faces[:, inner, inner].copy(), device)
    places, flips = rng.integers(slack + 1, size=(len(faces), 2)), rng.choice([1, -1], len(faces))
    crops = [
        face[top : top + side, left : left + side][:, ::flip]
        for face, (top, left), flip in zip(faces, places, flips, strict=True)
    ]
    return as_input(np.stack(crops), device)


class NegativeSampler:
    """Draws non-kin pairs for a batch, from the rows of ``data`` that ``usable`` marks."""

    def __init__(self, data: LabelledPairs, usable: Array, negatives: str) -> None:
        self.kin_pairs = data.index[usable & data.kin]
        self._listed = data.index[usable & ~data.kin]
        self._family, self._negatives = np.asarray(data.families), negatives
        family = self._family[self.kin_pairs[:, 0]]
        self._by_family = self.kin_pairs[np.argsort(family, kind="stable"), 1]
        self._size = np.bincount(family)
        self._start = np.cumsum(self._size) - self._size
        if negatives == "listed" and not len(self._listed):
            raise ValueError("negatives='listed' needs non-kin pairs among the (trusted) pairs.")
        if np.count_nonzero(self._size) < (1 if negatives == "listed" else 2):
            raise ValueError(
                "Non-kin pairs are drawn across families, but the (trusted) kin pairs are of "
                f"{np.count_nonzero(self._size)} family. Add families, or use negatives='listed'."
            )

    def _stranger(self, parents: Array, rng: np.random.Generator) -> Array:
        """Draw a child for each parent, uniformly from the kin pairs of other families."""
        family = self._family[parents]
        place = rng.integers(len(self._by_family) - self._size[family])
        return self._by_family[
            place + np.where(place >= self._start[family], self._size[family], 0)
        ]

    def draw(self, kin_pairs: Array, ratio: int, rng: np.random.Generator) -> Array:
        count = ratio * len(kin_pairs)
        if self._negatives == "listed":
            return self._listed[rng.integers(len(self._listed), size=count)]
        if self._negatives == "independent":
            parents = self.kin_pairs[rng.integers(len(self.kin_pairs), size=count), 0]
            return np.column_stack([parents, self._stranger(parents, rng)])
        # The batch is in random order, so the next few children are a uniform draw.
        m = len(kin_pairs)
        parents = np.tile(kin_pairs[:, 0], ratio)
        shifts = np.arange(1, ratio + 1)[:, None]
        children = kin_pairs[(np.arange(m) + shifts) % m, 1].ravel()
        related = self._family[parents] == self._family[children]
        children[related] = self._stranger(parents[related], rng)
        return np.column_stack([parents, children])


class TrainingSet(Dataset[Any]):
    """Its length is the number of kin pairs in an epoch, which shows each face about once."""

    def __init__(self, data: LabelledPairs, negatives: str, side: int, augment: bool) -> None:
        self.faces, self._share = data.faces, negatives == "shared"
        self._side, self._augment, self._family = side, augment, np.asarray(data.families)
        self._train = NegativeSampler(data, np.ones(len(data), dtype=bool), negatives)
        self._meta = NegativeSampler(data, data.trusted, negatives)
        kin_pairs = self._train.kin_pairs
        self._length = min(len(kin_pairs), max(2, len(np.unique(kin_pairs)) // 2))

    def __len__(self) -> int:
        return self._length

    def epoch(
        self, size: int, ratio: int, with_meta: bool, device: torch.device, seed: tuple[int, int]
    ) -> Iterator[Batch]:
        """Yield batches of about ``size`` kin pairs, with ``ratio`` non-kin pairs for each."""
        # Two streams, so that the training batches are the same with and without a miner.
        rng, meta_rng = np.random.default_rng(seed).spawn(2)
        order = rng.permutation(len(self._train.kin_pairs))[: len(self)]
        for rows in np.array_split(order, count_parts(len(self), size)):
            batch = self._batch(self._train, rows, ratio, device, rng)
            if with_meta:
                n = len(self._meta.kin_pairs)
                chosen = meta_rng.choice(n, min(size, n), replace=False)
                batch.meta = self._batch(self._meta, chosen, 1, device, meta_rng)
            yield batch

    def _batch(
        self,
        sampler: NegativeSampler,
        rows: Array,
        ratio: int,
        device: torch.device,
        rng: np.random.Generator,
    ) -> Batch:
        kin_pairs = sampler.kin_pairs[rows]
        index = np.vstack([kin_pairs, sampler.draw(kin_pairs, ratio, rng)])
        used, place = index.ravel(), np.arange(index.size)
        if self._share:
            # In order of first use, so that the batch does not depend on how faces are stored.
            used, place = in_order_of_use(used)
        return Batch(
            network_input(self.faces[used], self._side, device, rng if self._augment else None),
            torch.as_tensor(place.reshape(-1, 2), device=device),
            (torch.arange(len(index), device=device) < len(rows)).float(),
            seed=int(rng.integers(2**62)),
            families=torch.as_tensor(self._family[index], device=device),
        )
