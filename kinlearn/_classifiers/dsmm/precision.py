"""Training the built-in backbones in bfloat16, on a CPU that computes in it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class Stages(nn.Sequential):
    """Consecutive stages of a network, which run in bfloat16 while ``reduced`` is set."""

    reduced = False

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=self.reduced and x.is_cpu):
            return super().forward(x)


def has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def reduced_precision(model: nn.Module) -> Iterator[None]:
    """Let the model's stages run in bfloat16 where that is faster."""
    parts = [part for part in model.modules() if isinstance(part, Stages)]
    for part in parts:
        part.reduced = has_bfloat16()
    try:
        yield
    finally:
        for part in parts:
            part.reduced = False
