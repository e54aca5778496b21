"""Pair losses. Each maps a batch's logits and labels to one loss for each pair.

A loss that has the parameters ``embeddings`` or ``families`` is given those too.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..._utils.parameters import check_number, check_option, parameters_of

PairLoss = Callable[..., Tensor]
_EXTRAS = ("embeddings", "families")


def cross_entropy(logits: Tensor, kin: Tensor) -> Tensor:
    return functional.softplus((1 - 2 * kin) * logits)


class Contrastive(nn.Module):
    """InfoNCE: each face of a kin pair must pick out its relative among the other families' faces.

    That trains the embeddings. The cross-entropy is added, to train the head.
    """

    def __init__(self, temperature: float = 0.08) -> None:
        super().__init__()
        self.temperature = check_number("criterion__temperature", temperature, positive=True)

    def forward(self, logits: Tensor, kin: Tensor, embeddings: Tensor, families: Tensor) -> Tensor:
        faces, family = functional.normalize(embeddings[kin > 0], dim=2), families[kin > 0, 0]
        relatives = faces.prod(dim=1).sum(dim=1) / self.temperature
        rivals = faces @ faces.flatten(0, 1).T / self.temperature
        is_related = family[:, None, None] == family.repeat_interleave(2)
        rivals = rivals.masked_fill(is_related, -torch.inf)
        choices = torch.cat([relatives[:, None, None].expand(-1, 2, 1), rivals], dim=2)
        picking = choices.logsumexp(dim=2).mean(dim=1) - relatives
        return cross_entropy(logits, kin) + torch.zeros_like(kin).masked_scatter(kin > 0, picking)


NAMED_LOSSES: dict[str, PairLoss | type[nn.Module]] = {
    "cross-entropy": cross_entropy,
    "contrastive": Contrastive,
}


class _Function(nn.Module):
    """A function as a module, which is what skorch takes a criterion to be."""

    def __init__(self, function: PairLoss) -> None:
        super().__init__()
        self.forward = function


def as_module(criterion: Any, settings: dict[str, object]) -> nn.Module:
    """Build a pair loss from a name, a function, a module, or a class and its settings."""
    if not callable(criterion):
        check_option("criterion, unless it is a loss of yours,", criterion, NAMED_LOSSES)
        criterion = NAMED_LOSSES[criterion]
    if isinstance(criterion, type):
        criterion = criterion(**settings)
    elif settings:
        raise ValueError(f"criterion__{min(settings)} needs 'contrastive' or a class as criterion.")
    if not isinstance(criterion, nn.Module):
        return _Function(criterion)
    module = deepcopy(criterion)
    if "reduction" in vars(module):
        vars(module)["reduction"] = "none"  # Torch's own losses average by default.
    return module


def extras_of(loss: PairLoss) -> list[str]:
    """Name what a loss asks for, besides the logits and the labels."""
    parameters = parameters_of(getattr(loss, "forward", loss))
    return [name for name in _EXTRAS if name in parameters]


def pair_losses(loss: PairLoss, logits: Tensor, kin: Tensor, **extras: Tensor | None) -> Tensor:
    """Call a loss with what it asks for, and check that its result can be weighed."""
    losses = loss(logits, kin, **{name: extras[name] for name in extras_of(loss)})
    if losses.shape != logits.shape:
        raise ValueError(
            f"criterion(logits, kin) must give one loss for each of the {len(logits)} pairs, so "
            f"that they can be weighed, but its result has the shape {tuple(losses.shape)}."
        )
    return losses
