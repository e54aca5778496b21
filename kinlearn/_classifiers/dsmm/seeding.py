"""Seeding torch, whose generators all threads share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_GENERATORS = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and leave the global generators as they were.

    One thread at a time runs such a block. That also keeps apart the choice of attention kernel,
    which torch holds once for each process.
    """
    kind = device.type if device.type in {"cuda", "mps"} else None
    with _GENERATORS, torch.random.fork_rng([device] if kind else [], device_type=kind or "cuda"):
        torch.default_generator.manual_seed(seed)
        if kind == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif kind == "mps":
            torch.mps.manual_seed(seed)
        yield
