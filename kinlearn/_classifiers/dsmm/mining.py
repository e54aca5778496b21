"""The miner, and the meta-gradient that trains it."""

import warnings
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.func import functional_call

from .losses import PairLoss, cross_entropy
from .sampling import Batch
from .seeding import seeded


def balanced(weights: Tensor, kin: Tensor) -> Tensor:
    """Scale the weights so that each class sums to one half."""
    return weights / (2 * torch.where(kin > 0, weights @ kin, weights @ (1 - kin)))


class Miner(nn.Module):
    """Weighs each pair by its label, prediction and cross-entropy."""

    def __init__(self, hidden_units: int = 512) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(3, hidden_units), nn.Linear(hidden_units, 1)
        # Equal weights at first: a random output layer would favour some pairs by accident.
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, logits: Tensor, kin: Tensor) -> Tensor:
        logits = logits.detach()
        inputs = torch.stack([kin, logits.sigmoid(), cross_entropy(logits, kin)], dim=1)
        return torch.sigmoid(self.output(self.hidden(inputs).relu()))[:, 0]


def _call(model: nn.Module, parameters: dict[str, Tensor], batch: Batch) -> Any:
    """Run the model at other parameters, on copies of its batch-norm statistics."""
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    return functional_call(model, (parameters, buffers), (batch.faces, batch.index))


@cache
def _load_forward_mode() -> None:
    """Let torch load its forward-mode rules, which it does by a call that it deprecates."""
    with warnings.catch_warnings(), forward_ad.dual_level():
        warnings.filterwarnings("ignore", ".*torch.jit.script")
        forward_ad.make_dual(torch.zeros(1), torch.zeros(1))


def _slopes(model: nn.Module, loss: PairLoss, batch: Batch, direction: dict[str, Tensor]) -> Tensor:
    """Return the rate at which each pair's loss changes as the parameters move in a direction."""
    with seeded(batch.seed, batch.faces.device), torch.no_grad():
        _load_forward_mode()
        with forward_ad.dual_level():
            dual = {
                name: forward_ad.make_dual(model.get_parameter(name), tangent)
                for name, tangent in direction.items()
            }
            try:
                losses = loss(_call(model, dual, batch), batch.kin)
            except NotImplementedError as error:
                raise NotImplementedError(
                    "The miner differentiates in forward mode, which torch cannot do for an "
                    "operation in this backbone or criterion. Use weighting='constant'."
                ) from error
            slopes = forward_ad.unpack_dual(losses).tangent
    assert slopes is not None
    return slopes


def miner_objective(
    model: nn.Module,
    loss: PairLoss,
    weights: Tensor,
    losses: Tensor,
    batch: Batch,
    alpha: float,
) -> tuple[Tensor, Tensor]:
    """Return a scalar with the meta-loss's gradient in the miner, and the meta-loss itself.

    With ``v`` the meta-loss's gradient after the virtual step, the meta-loss changes with pair
    ``s``'s weight at the rate ``-alpha / n * (grad l_s . v)``. One forward-mode pass gives
    those products for all pairs, so no second-order graph is built. ``losses`` must come from
    a pass under ``seeded(batch.seed)``, so that dropout can repeat itself.
    """
    meta = batch.meta
    assert meta is not None
    named = {name: p for name, p in model.named_parameters() if p.requires_grad}
    parameters = list(named.values())
    virtual_loss = (weights.detach() * losses).mean()
    gradient = torch.autograd.grad(
        virtual_loss, parameters, retain_graph=True, materialize_grads=True
    )
    virtual = [
        p.detach().sub(g, alpha=alpha).requires_grad_()
        for p, g in zip(parameters, gradient, strict=True)
    ]
    meta_logits = _call(model, dict(zip(named, virtual, strict=True)), meta)
    meta_loss = loss(meta_logits, meta.kin).mean()
    direction = torch.autograd.grad(meta_loss, virtual, materialize_grads=True)

    alignment = _slopes(model, loss, batch, dict(zip(named, direction, strict=True)))
    return -alpha * (alignment * weights).mean(), meta_loss.detach()
