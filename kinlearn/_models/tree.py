"""A model as a tree of JSON values, with its arrays and networks set aside.

None, numbers, text and lists stand for themselves. Any other value is an object whose first key
says what it is: "array", "rounded", "objects", "masked", "tuple", "dict", "generator",
"distribution", "network", "module", "module_class" or "class".
"""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from .._networks.files import NetworkFile
from .._utils.extras import require_extra
from .._utils.stored import NOT_STORED
from .._utils.typing import Array
from ..exceptions import MissingModuleError
from .classes import RECORDS, from_state, known_class, state_of


def _is_torch_class(cls: type) -> bool:
    torch = sys.modules.get("torch")  # Without an import of torch, no module can exist.
    return torch is not None and issubclass(cls, torch.nn.Module)


def _distribution_family(name: str) -> Any:
    """Return SciPy's family of distributions with this name, or None."""
    from scipy import stats

    family = getattr(stats, name, None)
    return family if isinstance(family, stats.rv_continuous | stats.rv_discrete) else None


def _is_distribution(value: Any) -> bool:
    family = getattr(value, "dist", None) if hasattr(value, "rvs") else None
    return family is not None and type(_distribution_family(family.name)) is type(family)


class Encoder:
    """Turns values into nodes, and collects what they refer to. Equal arrays are kept once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.networks: dict[str, NetworkFile] = {}
        self._names: dict[Any, str] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, tuple | range) and type(value) not in RECORDS:
            return {"tuple": self(list(value))}
        if isinstance(value, dict):
            return {"dict": [self([key, item]) for key, item in value.items()]}
        if isinstance(value, np.ndarray):
            return self._array(value)
        return self._object(value)

    def _array(self, array: Array) -> Any:
        if isinstance(array, np.ma.MaskedArray):
            return {"masked": self(array.data), "mask": self(np.ma.getmaskarray(array))}
        if array.dtype == object:
            return {"objects": self(list(array.flat)), "shape": list(array.shape)}
        identity = (array.dtype, array.shape, array.strides, xxh3_128_digest(array.tobytes()))
        name = self._names.setdefault(identity, f"a{len(self._names)}")
        self.arrays[name] = array
        return {"array": name}

    def _object(self, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return NOT_STORED
        if isinstance(value, NetworkFile):
            self.networks[value.sha256] = value
            return {"network": value.sha256}
        if isinstance(value, np.random.RandomState):
            return {"generator": self(value.get_state(legacy=False))}
        if _is_distribution(value):
            return {"distribution": value.dist.name, "arguments": self([value.args, value.kwds])}
        if isinstance(value, type) and _is_torch_class(value):
            return {"module_class": value.__name__}
        if _is_torch_class(type(value)):
            from .._networks.own_modules import describe

            return {"module": self(describe(value))}
        name = type(value).__name__
        if known_class(name) is not type(value):
            raise TypeError(
                f"{getattr(value, '__name__', f'A {name}')} cannot be stored without code. Save a "
                "model of kinlearn's and scikit-learn's steps, with any scoring given by name, or "
                "use pickle for a file that only you will open."
            )
        return {"class": name, "state": self(state_of(value))}


class Decoder:
    """Turns nodes back into values. ``modules`` are the torch modules that the user supplies."""

    def __init__(
        self, arrays: Any, networks: Mapping[str, NetworkFile], modules: Sequence[Any]
    ) -> None:
        self._arrays, self._networks, self._modules = arrays, networks, modules

    def __call__(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self(item) for item in node]
        if not isinstance(node, dict):
            return node
        match node:
            case {"array": name}:
                return self._arrays[name]
            case {"rounded": values, "by": steps}:
                return self(values).astype(np.float32) * self(steps)
            case {"objects": items, "shape": shape}:
                return np.fromiter(self(items), object).reshape(shape)
            case {"masked": data, "mask": mask}:
                return np.ma.array(self(data), mask=self(mask))
            case {"tuple": items}:
                return tuple(self(items))
            case {"dict": items}:
                return dict(self(items))
            case {"generator": state}:
                return _generator(self(state))
            case {"distribution": name, "arguments": arguments}:
                positional, named = self(arguments)
                return _distribution_family(name)(*positional, **named)
            case {"network": sha256}:
                return self._networks[sha256]
            case {"module_class": name}:
                return _class_named(name, self._modules)
            case {"module": description}:
                require_extra("torch", "This model")
                from .._networks.own_modules import rebuild

                return rebuild(self(description), self._modules)
        cls = known_class(node["class"])
        if cls is None:
            raise ValueError(f"it names {node['class']!r}, which is not a known estimator")
        return from_state(cls, self(node["state"]))


def _class_named(name: str, modules: Sequence[object]) -> type:
    """Return the class of this name among some modules, or classes of them."""
    for cls in (module if isinstance(module, type) else type(module) for module in modules):
        if cls.__name__ == name:
            return cls
    raise MissingModuleError(
        f"This model holds the weights of a {name}, and not its code. Pass that class as "
        f"kinlearn.load(path, modules={name})."
    )


def _generator(state: dict[str, Any]) -> np.random.RandomState:
    kind = getattr(np.random, state["bit_generator"])
    if not issubclass(kind, np.random.BitGenerator):
        raise ValueError(f"{state['bit_generator']} is not a random generator")
    generator = np.random.RandomState(kind())
    generator.set_state(state)
    return generator
