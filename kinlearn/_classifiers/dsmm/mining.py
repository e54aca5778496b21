"""The miner, and the meta-gradient that trains it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.func import functional_call
from torch.nn import functional

from .sampling import Batch


def cross_entropy(logits: Tensor, kin: Tensor) -> Tensor:
    """Return each pair's loss."""
    return functional.softplus((1 - 2 * kin) * logits)


def balanced(weights: Tensor, kin: Tensor) -> Tensor:
    """Scale the weights so that each class sums to one half."""
    return weights / (2 * torch.where(kin > 0, weights @ kin, weights @ (1 - kin)))


class Miner(nn.Module):
    """Weighs each pair by its label, prediction and loss.

    It is the estimator's criterion, so skorch's ``Checkpoint`` saves it without being told.
    """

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


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and leave the global generators as they were."""
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng([device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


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


def miner_objective(
    model: nn.Module, weights: Tensor, losses: Tensor, batch: Batch, meta: Batch, alpha: float
) -> tuple[Tensor, Tensor]:
    """Return a scalar with the meta-loss's gradient in the miner, and the meta-loss itself.

    With ``v`` the meta-loss's gradient after the virtual step, the meta-loss changes with pair
    ``s``'s weight at the rate ``-alpha / n * (grad l_s . v)``. One forward-mode pass gives
    those products for all pairs, so no second-order graph is built. ``losses`` must come from
    a pass under ``seeded(batch.seed)``, so that dropout can repeat itself.
    """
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
    meta_loss = cross_entropy(meta_logits, meta.kin).mean()
    direction = torch.autograd.grad(meta_loss, virtual, materialize_grads=True)

    _load_forward_mode()
    with torch.no_grad(), forward_ad.dual_level(), seeded(batch.seed, losses.device):
        dual = dict(zip(named, map(forward_ad.make_dual, parameters, direction), strict=True))
        alignment = forward_ad.unpack_dual(cross_entropy(_call(model, dual, batch), batch.kin))[1]
    assert alignment is not None
    return -alpha * (alignment * weights).mean(), meta_loss.detach()
