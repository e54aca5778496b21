"""A fitted net as plain data, for model files."""

from typing import Any

import torch
from skorch.history import History

from ..._networks.pretrained import state_arrays, state_tensors
from .mining import Miner
from .model import RelationNetwork

_NETWORKS = ("module_", "criterion_")
_CLASSES = {"module": RelationNetwork, "criterion": Miner}
_OPTIMIZERS = ("optimizer", "miner_optimizer")
# These belong to a run or a machine, and not to the model.
_NOT_KEPT = ("callbacks", "checkpoint", "device", "iterator", "dataset", "compile", "torch_")


def export_net(net: Any) -> dict[str, Any]:
    params = {k: v for k, v in net.get_params(deep=False).items() if not k.startswith(_NOT_KEPT)}
    params = {k: net._portable(k, v) for k, v in params.items()}
    params = {k: v for k, v in params.items() if k not in _CLASSES or v is not _CLASSES[k]}
    for name in _OPTIMIZERS:
        if getattr(torch.optim, params[name].__name__, None) is params[name]:
            params[name] = params[name].__name__
    if not net.__sklearn_is_fitted__():
        return {"params": params}
    return {
        "params": params,
        "fitted": net._stored_attributes(),
        "weights": {name: state_arrays(getattr(net, name)) for name in _NETWORKS},
        "history": [{**epoch, "batches": []} for epoch in net.history.to_list()],
    }


def restore_net(cls: Any, state: dict[str, Any]) -> Any:
    params = {k: v for k, v in state["params"].items() if not k.startswith(_NOT_KEPT)}
    for name in _OPTIMIZERS:
        params[name] = getattr(torch.optim, params[name])
        if not issubclass(params[name], torch.optim.Optimizer):
            raise ValueError(f"{name} is not an optimiser")
    if "weights" not in state:
        return cls(**params | _CLASSES)
    # The file has all the weights, so no download or weights file is needed to build the net.
    net = cls(**{**params, **_CLASSES, "module__weights": None})
    vars(net).update(state["fitted"])
    net.initialize()
    net.module__weights = params.get("module__weights", "pretrained")
    for name in _NETWORKS:
        getattr(net, name).load_state_dict(state_tensors(state["weights"][name]))
    net.history = History(state["history"])
    return net
