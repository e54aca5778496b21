"""Resuming a run that was killed."""

import inspect
import json
import zipfile
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from skorch.callbacks import EarlyStopping, LRScheduler, PrintLog, ProgressBar
from skorch.history import History

from ..._networks.pretrained import state_arrays
from ..._utils.files import atomic_write
from ..._utils.parameters import parameters_of

_NETWORKS = ("module_", "miner_", "criterion_")
_OPTIMIZERS = ("optimizer_", "miner_optimizer_")
_PATIENCE = ("misses_", "dynamic_threshold_", "best_epoch_", "best_model_weights_")
# These change what is printed or where it runs, and not what is learned. Callbacks count apart.
_INCIDENTAL = ("checkpoint", "verbose", "device", "callbacks", "warm_start")


def _identity(value: Any) -> Any:
    """Reduce a parameter to what can be hashed: a module's weights, or else its code."""
    if isinstance(value, torch.nn.Module):
        return repr(value), state_arrays(value)
    if isinstance(value, type) and issubclass(value, torch.nn.Module):
        methods = filter(inspect.isfunction, vars(value).values())
        return value.__qualname__, [_identity(method) for method in methods]
    if inspect.isfunction(value):
        constants = [c for c in value.__code__.co_consts if not inspect.iscode(c)]
        captured = [_plain_setting(cell.cell_contents) for cell in value.__closure__ or ()]
        return value.__code__.co_code, value.__code__.co_names, constants, captured
    return value


def _plain_setting(value: Any) -> Any:
    """Reduce a callback's argument to what is the same in every process."""
    if isinstance(value, list | tuple):
        return [_plain_setting(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__qualname__", type(value).__qualname__)


def _callback_settings(callback: Any) -> Any:
    given = {name: vars(callback).get(name) for name in parameters_of(type(callback))}
    given |= callback.kwargs if isinstance(callback, LRScheduler) else {}
    return type(callback).__qualname__, {name: _plain_setting(v) for name, v in given.items()}


def _plain_numbers(state: dict[str, Any]) -> dict[str, Any]:
    """Convert NumPy's scalars, which torch does not load from a file of weights."""
    return {name: v.item() if isinstance(v, np.generic) else v for name, v in state.items()}


def _callback_state(callback: Any) -> dict[str, Any]:
    if isinstance(callback, EarlyStopping):
        return _plain_numbers({name: getattr(callback, name) for name in _PATIENCE})
    if isinstance(callback, LRScheduler):
        return _plain_numbers(callback.lr_scheduler_.state_dict())
    return {}


class RunFile:
    """One run's checkpoint. It is named after the data and settings, so no other run resumes it."""

    def __init__(self, net: Any, *data: Any) -> None:
        settings = {
            name: _identity(value)
            for name, value in net.get_params(deep=False).items()
            if not name.startswith(_INCIDENTAL)
        }
        self._callbacks = [
            callback
            for _, callback in net.callbacks_
            if not isinstance(callback, PrintLog | ProgressBar)
        ]
        callbacks = [_callback_settings(callback) for callback in self._callbacks]
        folder = Path(net.checkpoint).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"dsmm-{joblib.hash((settings, callbacks, data), coerce_mmap=True)}.pt"
        self._net = net
        self._state: dict[str, Any] = {}

    @property
    def finished(self) -> bool:
        """Whether the run that was read had ended, perhaps early."""
        return bool(self._state.get("finished"))

    def write(self, *, finished: bool = False) -> None:
        net = self._net
        state = {part: getattr(net, part).state_dict() for part in (*_NETWORKS, *_OPTIMIZERS)}
        state |= {
            "callbacks": [_callback_state(callback) for callback in self._callbacks],
            "history": json.dumps(net.history.to_list(), default=float),
            "seed": net.seed_,
            "finished": finished,
        }
        with atomic_write(self.path) as scratch:
            torch.save(state, scratch)

    def read(self) -> bool:
        """Put the net where the run left off, and tell whether there was such a run."""
        if not self.path.exists():
            return False
        try:
            with zipfile.ZipFile(self.path) as archive:
                if archive.testzip() is not None:  # Torch writes checksums, but reads none.
                    raise ValueError("A checksum is wrong.")
            self._state = torch.load(self.path, map_location="cpu", weights_only=True)
            self._load(*_NETWORKS, *_OPTIMIZERS)
            self._net.history = History(json.loads(self._state["history"]))
            self._net.seed_ = self._state["seed"]
        except Exception as error:  # Damaged bytes can fail in any way.
            raise ValueError(
                f"The checkpoint {self.path} is damaged. Delete it to train from the start."
            ) from error
        return True

    def resume_callbacks(self) -> None:
        """Undo what callbacks do as training begins: reset their patience, and step the rate."""
        if not self._state:
            return
        self._load(*_OPTIMIZERS)
        for callback, state in zip(self._callbacks, self._state["callbacks"], strict=True):
            if isinstance(callback, LRScheduler):
                callback.lr_scheduler_.load_state_dict(state)
            else:
                vars(callback).update(state)

    def _load(self, *parts: str) -> None:
        for part in parts:
            getattr(self._net, part).load_state_dict(self._state[part])
