"""The built-in networks, their weights, and their input."""

import math
import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from .._utils.parameters import check_option
from .._utils.typing import Array, PathLike
from . import dinov2, resnet
from .files import pinned_path

IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Architecture(NamedTuple):
    build: Callable[[str], nn.Sequential]
    stages: tuple[str, ...]
    local_name: Callable[[str], str] = str


ARCHITECTURES = {
    "resnet18": Architecture(resnet.resnet18, resnet.STAGES),
    "dinov2-small": Architecture(dinov2.dinov2_small, dinov2.STAGES, dinov2.local_name),
}


def weights_file(name: str, weights: PathLike) -> Path:
    """Return the file that ``weights`` means: "pretrained", or a path."""
    check_option("The network", name, ARCHITECTURES)
    path = pinned_path(name) if weights == "pretrained" else Path(weights)
    if not path.is_file():
        raise FileNotFoundError(f"The weights file {os.fspath(weights)!r} does not exist.")
    return path


def read_weights(name: str, weights: PathLike) -> dict[str, Tensor]:
    path = weights_file(name, weights)
    try:
        if path.suffix in {".pt", ".pth"}:
            state = torch.load(path, map_location="cpu", weights_only=True)
        else:
            state = load_file(path)
    except (SafetensorError, RuntimeError, pickle.UnpicklingError) as error:
        raise ValueError(f"{path} is not a safetensors or PyTorch file of weights.") from error
    return {ARCHITECTURES[name].local_name(key): value for key, value in state.items()}


def build(name: str, last_stage: str, state: Mapping[str, Tensor] | None) -> nn.Sequential:
    """Return a network cut after ``last_stage``, with the weights in ``state`` or random ones."""
    check_option("The network", name, ARCHITECTURES)
    check_option(f"A stage of {name}", last_stage, ARCHITECTURES[name].stages)
    if state is None:
        return ARCHITECTURES[name].build(last_stage)
    with torch.device("meta"):
        network = ARCHITECTURES[name].build(last_stage)
    missing = network.load_state_dict(state, strict=False, assign=True).missing_keys
    if missing:
        raise ValueError(f"These are not weights of {name}: {missing[0]} is missing.")
    return network


def as_input(images: Array | Tensor, device: torch.device | str) -> Tensor:
    """Standardise ``(n, height, width, 3)`` pixels in 0-255 as for ImageNet, channels first."""
    pixels = torch.as_tensor(images).to(device, torch.float32)
    mean, spread = 255 * pixels.new_tensor([IMAGENET_MEAN, IMAGENET_SPREAD])
    return ((pixels - mean) / spread).permute(0, 3, 1, 2)


def as_map(output: Tensor) -> Tensor:
    """Lay a transformer's patch tokens out on their square, without the leading class tokens."""
    if output.ndim != 3:
        return output
    side = math.isqrt(output.shape[1])
    tokens = functional.layer_norm(output[:, -(side**2) :], output.shape[2:])
    return tokens.mT.unflatten(2, (side, side))


def resolve_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return torch.device(device)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    with ExitStack() as restore:
        if count != (before := torch.get_num_threads()):
            torch.set_num_threads(count)
            restore.callback(torch.set_num_threads, before)
        yield


def state_arrays(module: nn.Module) -> dict[str, Array]:
    """Copy a module's weights to NumPy, which has no bfloat16."""
    return {
        name: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy().copy()
        for name, tensor in module.state_dict().items()
    }


def state_tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
