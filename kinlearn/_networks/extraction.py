"""Running a frozen torch network, and reading it at named stages."""

import threading
import uuid
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import lru_cache
from typing import Any

import joblib
import torch
from torch import Tensor, nn

from .._pairs.pairs import file_stamp
from .._utils.parameters import check_option
from .._utils.typing import Array, PathLike
from .._utils.workers import on_one_thread, workers
from . import pretrained


def _last_stage(name: str, stages: tuple[str, ...]) -> str:
    check_option("network", name, pretrained.ARCHITECTURES)
    known = pretrained.ARCHITECTURES[name].stages
    for stage in stages:
        check_option(f"A stage of {name}", stage, known)
    return max(stages, key=known.index)


@lru_cache(maxsize=8)
def _load_file(name: str, last_stage: str, file: PathLike, stamp: Hashable) -> tuple[Any, str]:
    network = pretrained.build(name, last_stage, pretrained.read_weights(name, file))
    weights = pretrained.state_arrays(network)
    return weights, joblib.hash(weights)


def load(network: Any, stages: tuple[str, ...], weights: PathLike) -> tuple[Any, str]:
    """Return a built-in network's weights, and a fingerprint of what any network computes."""
    if isinstance(network, str):
        last_stage = _last_stage(network, stages)
        file = pretrained.weights_file(network, weights).resolve()
        return _load_file(network, last_stage, file, file_stamp(file))
    if not isinstance(network, nn.Module):
        raise TypeError(f"network must be a name, an ONNX file or a torch module, not {network!r}.")
    for stage in stages:
        check_option("A stage of your module", stage, dict(network.named_modules()))
    # A module's code and attributes cannot be fingerprinted, so its features are not reused.
    return None, uuid.uuid4().hex


@contextmanager
def shared_threads(n_jobs: int | None) -> Iterator[None]:
    """Divide torch's threads among the workers, each of which would otherwise start them all."""
    share = torch.get_num_threads() // joblib.effective_n_jobs(workers(n_jobs))
    with pretrained.using_threads(max(1, share)), on_one_thread("blas"):
        yield


class Extractor:
    """Maps images to some stages' activations. Each thread builds its own copy on first use."""

    def __init__(self, network: Any, weights: Any, stages: tuple[str, ...], device: str) -> None:
        self._network, self._weights, self._stages = network, weights, stages
        self._device = device
        self._modules: dict[int, nn.Module] = {}

    def _module(self, device: torch.device) -> nn.Module:
        thread = threading.get_ident()
        if thread not in self._modules:
            if isinstance(self._network, str):
                state = pretrained.state_tensors(self._weights)
                last_stage = _last_stage(self._network, self._stages)
                module = pretrained.build(self._network, last_stage, state)
            else:
                module = deepcopy(self._network)
            self._modules[thread] = module.to(device).eval()
        return self._modules[thread]

    @torch.no_grad()
    def __call__(self, images: Array) -> list[Array]:
        device = pretrained.resolve_device(self._device)
        module, x = self._module(device), pretrained.as_input(images, device)
        maps: dict[nn.Module, Array] = {}

        def keep(stage: nn.Module, _: object, output: Tensor) -> None:
            # A copy, because the next layer may work in place.
            maps[stage] = pretrained.as_map(output).to("cpu", torch.float32, copy=True).numpy()

        stages = [module.get_submodule(stage) for stage in self._stages]
        with ExitStack() as hooks:
            for stage in stages:
                hooks.enter_context(stage.register_forward_hook(keep))
            module(x)
        return [maps[stage] for stage in stages]
