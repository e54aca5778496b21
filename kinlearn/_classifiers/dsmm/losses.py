"""Pair losses. Each maps a batch's logits and labels to one loss for each pair."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from ..._utils.parameters import check_option

PairLoss = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, kin: Tensor) -> Tensor:
    return functional.softplus((1 - 2 * kin) * logits)


def contrastive(logits: Tensor, kin: Tensor) -> Tensor:
    """Return for each kin pair the loss of picking it out among strangers, and 0 for the others.

    This is the loss InfoNCE, in which all kin pairs meet the same rivals:
    the batch's non-kin pairs, scaled to the number that one face is in.
    """
    rivals = logits[kin == 0].logsumexp(0) - kin.sum().log()
    return 2 * kin * functional.softplus(rivals - logits)


NAMED_LOSSES = {"cross-entropy": cross_entropy, "contrastive": contrastive}


class _Function(nn.Module):
    """A function as a module, which is what skorch takes a criterion to be."""

    def __init__(self, function: PairLoss) -> None:
        super().__init__()
        self.function = function

    def forward(self, logits: Tensor, kin: Tensor) -> Tensor:
        return self.function(logits, kin)


def as_module(criterion: Any, settings: dict[str, Any]) -> nn.Module:
    """Build a pair loss from a name, a function, a module, or a class and its settings."""
    if isinstance(criterion, type):
        criterion = criterion(**settings)
    elif settings:
        raise ValueError(f"criterion__{min(settings)} needs a class as the criterion.")
    if not callable(criterion):
        check_option("criterion, unless it is a loss of yours,", criterion, NAMED_LOSSES)
        criterion = NAMED_LOSSES[criterion]
    if not isinstance(criterion, nn.Module):
        return _Function(criterion)
    module: Any = deepcopy(criterion)
    if hasattr(module, "reduction"):
        module.reduction = "none"  # Torch's own losses average by default.
    return module


def check_losses(losses: Tensor, logits: Tensor) -> Tensor:
    """Return the losses, unless they cannot be weighed or learned from."""
    if losses.shape != logits.shape:
        raise ValueError(
            f"criterion(logits, kin) must give one loss for each of the {len(logits)} pairs, so "
            f"that they can be weighed, but its result has the shape {tuple(losses.shape)}."
        )
    return losses
