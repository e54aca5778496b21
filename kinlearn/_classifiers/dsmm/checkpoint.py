"""Resuming a run that was killed."""

import json
from pathlib import Path
from typing import Any

import joblib
import torch
from skorch.history import History

from ..._networks.pretrained import state_arrays
from ..._utils.files import atomic_write

_PARTS = ("module_", "criterion_", "optimizer_", "miner_optimizer_")
# These change what is printed or where it runs, and not what is learned.
_INCIDENTAL = ("checkpoint", "verbose", "device", "callbacks", "warm_start")


def checkpoint_file(net: Any, *data: Any) -> Path:
    """Name the file after the data and parameters, so that no fold resumes another's run."""
    settings = {
        name: state_arrays(value) if isinstance(value, torch.nn.Module) else value
        for name, value in net.get_params(deep=False).items()
        if not name.startswith(_INCIDENTAL)
    }
    folder = Path(net.checkpoint).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"dsmm-{joblib.hash((settings, data), coerce_mmap=True)}.pt"


def write_checkpoint(net: Any, file: Path) -> None:
    state = {part: getattr(net, part).state_dict() for part in _PARTS}
    history = json.dumps(net.history.to_list(), default=float)
    with atomic_write(file) as scratch:
        torch.save({**state, "history": history, "seed": net.seed_}, scratch)


def read_checkpoint(net: Any, file: Path) -> None:
    state = torch.load(file, map_location="cpu", weights_only=True)
    for part in _PARTS:
        getattr(net, part).load_state_dict(state[part])
    net.history, net.seed_ = History(json.loads(state["history"])), state["seed"]
