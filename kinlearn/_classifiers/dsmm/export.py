"""A net as plain data, for model files."""

from typing import Any

import torch
from skorch.history import History

from ..._networks.pretrained import state_arrays, state_tensors
from ..._utils.parameters import parameters_of
from ..._utils.stored import NOT_STORED
from ...exceptions import MissingModuleError
from .mining import Miner
from .model import RelationNetwork

_NETWORKS = ("module_", "miner_")
_CLASSES = {"module": RelationNetwork, "miner": Miner}
_OPTIMIZERS = ("optimizer", "miner_optimizer")
# These belong to a run, and not to the model.
_NOT_KEPT = ("callbacks", "iterator", "dataset", "compile", "torch_")


def export_net(net: Any) -> dict[str, Any]:
    """Return the parameters, and what a fitted net has learned."""
    params = {
        name: net._portable(name, value)
        for name, value in net.get_params(deep=False).items()
        if not name.startswith(_NOT_KEPT) and not (name in _CLASSES and value is _CLASSES[name])
    }
    for name in _OPTIMIZERS:
        if getattr(torch.optim, params[name].__name__, None) is params[name]:
            params[name] = params[name].__name__
    if not isinstance(params["criterion"], str):
        # A user's loss is code, and scoring does not need it.
        params = {k: v for k, v in params.items() if not k.startswith("criterion__")}
        params["criterion"] = NOT_STORED
    if not net.__sklearn_is_fitted__():
        return {"params": params}
    return {
        "params": params,
        "fitted": net._stored_attributes(),
        "weights": {name: state_arrays(getattr(net, name)) for name in _NETWORKS},
        "history": [{**epoch, "batches": []} for epoch in net.history.to_list()],
    }


def restore_net(cls: Any, state: dict[str, Any]) -> Any:
    """Undo ``export_net``."""
    params = _CLASSES | {k: v for k, v in state["params"].items() if not k.startswith(_NOT_KEPT)}
    if missing := parameters_of(cls).keys() - {*params, "kwargs"}:
        raise ValueError(f"its {cls.__name__} lacks {', '.join(sorted(missing))}")
    for name in _OPTIMIZERS:
        params[name] = getattr(torch.optim, state["params"][name])
        if not issubclass(params[name], torch.optim.Optimizer):
            raise ValueError(f"{name} is not an optimiser")
    net = cls(**params)
    if "weights" not in state:
        return net
    # The file has all the weights, so no download or weights file is needed to build the net.
    stand_ins: dict[str, object] = {"module__weights": None}
    if params["criterion"] == NOT_STORED:
        stand_ins["criterion"] = "cross-entropy"
    vars(net).update(state["fitted"] | stand_ins)
    net.initialize()
    del net.module__weights
    vars(net).update({name: params[name] for name in stand_ins if name in params})
    for name in _NETWORKS:
        try:
            getattr(net, name).load_state_dict(state_tensors(state["weights"][name]))
        except RuntimeError as error:
            if params.get("module__head") is None:
                raise
            raise MissingModuleError(f"The head that was given has other layers: {error}") from None
    net.history = History(state["history"])
    return net
