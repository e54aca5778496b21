"""skorch's net, adapted to a second module and optimiser, and to pairs as its data."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import torch
from sklearn.exceptions import NotFittedError
from skorch import NeuralNet
from skorch.callbacks import BatchScoring, EpochScoring
from skorch.dataset import Dataset
from torch import Tensor
from torch.utils.data import DataLoader

from ..._networks.pretrained import resolve_device
from .losses import as_module
from .seeding import seeded

_OWN_BATCHES = "it draws its own batches, as batch_size, negative_ratio and negatives say"
# skorch's parameters that have no place here: the values that are accepted, and the reason.
_REFUSED = {
    "iterator_train": ((DataLoader,), _OWN_BATCHES),
    "iterator_valid": ((DataLoader,), _OWN_BATCHES),
    "dataset": ((Dataset,), "it takes pairs of faces as X"),
    "predict_nonlinearity": (("auto",), "its probabilities are calibrated"),
    "compile": ((False,), "the miner's gradient cannot be compiled"),
    "use_caching": (("auto", True), "scoring callbacks get their labels from the cache"),
}
# The meta-gradient carries the factor alpha, and would drown in Adam's usual eps.
_MINER_EPSILON = 1e-16


class WiredNet(NeuralNet):
    """Builds the kinship model, the miner and their optimisers. ``MiningNet`` trains them."""

    input_shape_: tuple[int, ...]
    seed_: int
    virtual_params_: dict[str, Any]

    @property
    def _device(self) -> torch.device:
        device: torch.device = next(self.module_.parameters()).device
        return device

    @contextmanager
    def _device_resolved(self) -> Iterator[None]:
        """Show skorch a real device, and keep "auto" as the parameter."""
        asked = self.device
        self.device: Any = resolve_device(asked)
        try:
            yield
        finally:
            self.device = asked

    def _check_skorch_settings(self) -> None:
        for key, value in self.get_params(deep=False).items():
            name = key.partition("__")[0]
            if name in _REFUSED and (key != name or value not in _REFUSED[name][0]):
                raise ValueError(f"{type(self).__name__} takes no {key}: {_REFUSED[name][1]}.")
        for name in ("module", "miner"):
            if not isinstance(getattr(self, name), type):
                raise ValueError(
                    f"{name} must be a class, not {getattr(self, name)!r}. A network of yours for "
                    "one face goes in module__backbone."
                )

    def _check_callbacks(self) -> None:
        for name, callback in self.callbacks_:
            is_scoring = isinstance(callback, EpochScoring | BatchScoring)
            if isinstance(callback, BatchScoring) or (
                is_scoring and (callback.on_train or not callback.use_caching)
            ):
                raise ValueError(
                    f"The callback {name} cannot score: training pairs are drawn anew for each "
                    "batch. Use EpochScoring with its defaults for on_train and use_caching."
                )

    def initialize(self) -> Any:
        """Build the networks and optimisers anew, for the input that ``fit`` has seen."""
        if not hasattr(self, "seed_"):
            raise NotFittedError("The networks take their shape from the data, so call fit first.")
        with self._device_resolved(), seeded(self.seed_, self.device):
            return super().initialize()

    def initialize_module(self) -> Any:
        """Build the kinship model and the miner."""
        self.module_ = self.module(self.input_shape_, **self.get_params_for("module"))
        self.miner_ = self.miner(**self.get_params_for("miner"))
        return self

    def initialize_criterion(self) -> Any:
        """Build the pair loss."""
        self.criterion_ = as_module(self.criterion, self.get_params_for("criterion"))
        return self

    def initialize_optimizer(self, triggered_directly: Any = None) -> Any:
        """Build an optimiser for the kinship model, and another for the miner."""
        args, kwargs = self.get_params_for_optimizer("optimizer", self.get_all_learnable_params())
        if self.optimizer in {torch.optim.Adam, torch.optim.AdamW} and "foreach" not in kwargs:
            kwargs.setdefault("fused", self._device.type in {"cpu", "cuda"})
        self.optimizer_ = self.optimizer(*args, **kwargs)
        settings = {"lr": self.miner_lr, **self.get_params_for("miner_optimizer")}
        if self.miner_optimizer is torch.optim.Adam:
            settings.setdefault("eps", _MINER_EPSILON)
        self.miner_optimizer_ = self.miner_optimizer(self.miner_.parameters(), **settings)
        return self

    def get_all_learnable_params(self) -> Iterator[tuple[str, Tensor]]:
        """Yield the parameters of the kinship model and the loss, and not those of the miner."""
        for part in (self.module_, self.criterion_):
            yield from ((name, p) for name, p in part.named_parameters() if p.requires_grad)

    def get_params(self, deep: bool = True, **kwargs: Any) -> dict[str, Any]:
        """Return the parameters, without the private attributes that skorch lists among them."""
        params = super().get_params(deep, **kwargs)
        return {name: value for name, value in params.items() if not name.startswith("_")}

    def set_params(self, **params: Any) -> Any:
        """Set parameters. A new module, loss or optimiser takes effect at the next ``fit``."""
        rebuilds = ("module", "criterion", "miner", "image_size")
        if "device" in params and self.__sklearn_is_fitted__():
            self._move_to(resolve_device(params["device"]))
        if any(name.startswith(rebuilds) or name == "optimizer" for name in params):
            self.initialized_, self.virtual_params_ = False, {}
        # skorch would read this name as a misspelt "miner__lr".
        self.miner_lr: float = params.pop("miner_lr", self.miner_lr)
        super().set_params(**params)
        # On a fitted net skorch passes these to the live optimiser alone, where clone misses them.
        self.__dict__.update(
            {k: v for k, v in params.items() if k == "lr" or k.startswith("optimizer__")}
        )
        return self

    def _move_to(self, device: torch.device) -> None:
        networks = torch.nn.ModuleList([self.module_, self.miner_, self.criterion_])
        # Between some devices, torch makes new weights in place of the old ones.
        moved = dict(zip([*networks.parameters()], networks.to(device).parameters(), strict=True))
        for optimizer in (self.optimizer_, self.miner_optimizer_):
            state = optimizer.state_dict()
            for group in optimizer.param_groups:
                group["params"] = [moved[weights] for weights in group["params"]]
            optimizer.load_state_dict(state)  # This puts it beside the weights.

    def load_params(self, *args: Any, **kwargs: Any) -> None:
        """Load what ``save_params`` or a ``Checkpoint`` wrote, into a net that has been fitted."""
        with self._device_resolved():
            super().load_params(*args, **kwargs)

    def trim_for_prediction(self) -> None:
        """Drop the callbacks, the history and the optimisers' state. Training is then refused."""
        self.check_is_fitted()
        self._trimmed_for_prediction, self.callbacks = True, None
        optimizers = self.optimizer_, self.miner_optimizer_
        for part in (self.callbacks_, self.history, *(each.state for each in optimizers)):
            part.clear()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuse: this method of skorch works on batches of single samples, and not on pairs."""
        raise NotImplementedError(
            f"{type(self).__name__} works on pairs, and not on skorch's batches. Use forward(X) "
            "for the logits, and criterion= for a loss of your own."
        )

    infer = evaluation_step = train_step_single = get_dataset = _refuse

    def __setstate__(self, state: dict[str, Any]) -> None:
        asked = state["device"]
        # Torch refuses skorch's weights_only for pickled tensors. Inside a pickle it guards
        # nothing, but load_params must keep it.
        unpickling = {"device": resolve_device(asked), "torch_load_kwargs": {"weights_only": False}}
        super().__setstate__(state | unpickling)
        self.torch_load_kwargs = state["torch_load_kwargs"]
        if asked == "auto" or self.device == resolve_device(asked):
            self.device = asked
