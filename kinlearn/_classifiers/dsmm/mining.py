"""The miner, and the meta-gradient that trains it."""

import torch
from torch import Tensor, nn
from torch.autograd import grad
from torch.func import functional_call

from .losses import PairLoss, cross_entropy, pair_losses
from .sampling import Batch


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


def _call(model: nn.Module, parameters: dict[str, Tensor], batch: Batch) -> tuple[Tensor, Tensor]:
    """Run the model at other parameters, on copies of its batch-norm statistics."""
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    return functional_call(model, (parameters, buffers), (batch.faces, batch.index))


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
    ``s``'s weight at the rate ``-alpha / n * (grad l_s . v)``. The virtual step is linear in the
    weights, so its transpose gives those products for all pairs in one pass.
    """
    meta = batch.meta
    assert meta is not None
    named = {name: p for name, p in model.named_parameters() if p.requires_grad}
    given = weights.detach().requires_grad_()
    gradient = grad(losses, list(named.values()), given, create_graph=True, allow_unused=True)
    steps = {name: step for name, step in zip(named, gradient, strict=True) if step is not None}
    virtual = {
        name: named[name].detach().sub(step.detach(), alpha=alpha / len(losses)).requires_grad_()
        for name, step in steps.items()
    }
    logits, embeddings = _call(model, virtual, meta)
    extras = {"embeddings": embeddings, "families": meta.families}
    meta_loss = pair_losses(loss, logits, meta.kin, **extras).mean()
    direction = grad(meta_loss, list(virtual.values()), materialize_grads=True)
    (alignment,) = grad(list(steps.values()), given, direction, retain_graph=True)
    return -alpha * (alignment * weights).mean(), meta_loss.detach()
