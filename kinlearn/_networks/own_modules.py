"""A user's own torch module in a model file, which holds its weights and none of its code."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from torch import nn
from xxhash import xxh3_64_hexdigest

from ..exceptions import MissingModuleError
from .pretrained import state_arrays, state_tensors


def _layers(module: nn.Module) -> list[str]:
    return [type(layer).__name__ for layer in module.modules()]


def _settings(module: nn.Module) -> str:
    """Fingerprint the strides, rates and other settings that a module prints."""
    return xxh3_64_hexdigest(repr(module).encode())


def _shapes(state: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(value.shape) for name, value in state.items()}


def describe(module: nn.Module) -> dict[str, Any]:
    """Return a module's weights, and enough of its layout to know it again."""
    return {
        "layers": _layers(module),
        "settings": _settings(module),
        "weights": state_arrays(module),
    }


def rebuild(description: dict[str, Any], modules: Sequence[Any]) -> nn.Module:
    """Return a copy of the module that fits the description, with the stored weights."""
    layers, weights = description["layers"], description["weights"]
    fitting = [
        module
        for module in modules
        if isinstance(module, nn.Module)
        and _layers(module) == layers
        and _shapes(module.state_dict()) == _shapes(weights)
    ]
    if not fitting:
        given = " Those that were given have other layers or shapes." if modules else ""
        raise MissingModuleError(
            f"This model holds the weights of a torch module, a {layers[0]}, and not its code. "
            f"Build that module, and pass it as kinlearn.load(path, modules=module).{given}"
        )
    # What a module prints changes between versions of torch, so it only breaks ties.
    module = deepcopy(max(fitting, key=lambda found: _settings(found) == description["settings"]))
    module.load_state_dict(state_tensors(weights))
    return module
