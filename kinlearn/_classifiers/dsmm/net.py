"""Algorithm 1 of the DSMM paper, as a skorch net."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import PassthroughScoring
from skorch.utils import TeeGenerator
from torch import Tensor

from ..._networks.pretrained import resolve_device, using_threads
from .mining import balanced, cross_entropy, miner_objective, seeded
from .sampling import Batch, LabelledPairs, TrainingSet, make_batch

_FOCUS = 2
_FEATURE_PAIRS_AT_ONCE = 256


class Interrupted(BaseException):
    """Carries Ctrl-C past skorch, which takes it for early stopping."""


class MiningNet(NeuralNet):
    """The training steps and their wiring into skorch. ``DSMMClassifier`` adds the data."""

    input_shape_: tuple[int, ...]
    seed_: int
    virtual_params_: dict[str, Any]

    @property
    def miner_(self) -> torch.nn.Module:
        """The sample miner."""
        miner: torch.nn.Module = self.criterion_
        return miner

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

    def initialize(self) -> Any:
        with self._device_resolved(), seeded(self.seed_, self.device):
            return super().initialize()

    def initialize_module(self) -> Any:
        self.module_ = self.module(self.input_shape_, **self.get_params_for("module"))
        return self

    def initialize_optimizer(self, triggered_directly: Any = None) -> Any:
        args, kwargs = self.get_params_for_optimizer("optimizer", self.get_all_learnable_params())
        if self.optimizer in {torch.optim.Adam, torch.optim.AdamW} and "foreach" not in kwargs:
            kwargs.setdefault("fused", self._device.type in {"cpu", "cuda"})
        self.optimizer_ = self.optimizer(*args, **kwargs)
        settings = {"lr": self.miner_lr, **self.get_params_for("miner_optimizer")}
        if self.miner_optimizer is torch.optim.Adam:
            # The meta-gradient carries the factor alpha, and would drown in Adam's usual eps.
            settings.setdefault("eps", 1e-16)
        self.miner_optimizer_ = self.miner_optimizer(self.criterion_.parameters(), **settings)
        return self

    def get_all_learnable_params(self) -> Iterator[tuple[str, Tensor]]:
        """Yield the kinship model's parameters. The miner has an optimiser of its own."""
        return ((name, p) for name, p in self.module_.named_parameters() if p.requires_grad)

    def get_default_callbacks(self) -> Any:
        extra = [
            (name, PassthroughScoring(name, lower_is_better=None, on_train=True))
            for name in ("meta_loss", "kin_weight", "error_weight", "error_rate")
        ]
        return [*super().get_default_callbacks(), *extra]

    def get_params(self, deep: bool = True, **kwargs: Any) -> dict[str, Any]:
        """Return the parameters, without the private attributes that skorch lists among them."""
        params = super().get_params(deep, **kwargs)
        return {name: value for name, value in params.items() if not name.startswith("_")}

    def set_params(self, **params: Any) -> Any:
        """Set parameters. A new module or optimiser takes effect at the next ``fit``."""
        rebuilds = ("module", "criterion", "miner_optimizer", "miner_lr")
        if any(name.startswith(rebuilds) or name == "optimizer" for name in params):
            self.initialized_, self.virtual_params_ = False, {}
        super().set_params(**params)
        # On a fitted net skorch passes these to the live optimiser alone, where clone misses them.
        self.__dict__.update(
            {k: v for k, v in params.items() if k == "lr" or k.startswith("optimizer__")}
        )
        return self

    def load_params(self, *args: Any, **kwargs: Any) -> None:
        with self._device_resolved():
            super().load_params(*args, **kwargs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        asked = state["device"]
        super().__setstate__({**state, "device": resolve_device(asked)})
        if asked == "auto" or self.device == resolve_device(asked):
            self.device = asked

    def fit_loop(self, *args: Any, **kwargs: Any) -> Any:
        """Train. A net on features is so small that more threads only slow it."""
        with using_threads(1 if len(self.input_shape_) == 1 else torch.get_num_threads()):
            return super().fit_loop(*args, **kwargs)

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        return _Epochs(self._training_batches if training else self._validation_batches, dataset)

    def _training_batches(self, data: TrainingSet) -> Iterator[tuple[Batch, Any]]:
        # Seeded by the epoch, so that a resumed run draws what the killed one would have.
        seed, mining = (self.seed_, len(self.history)), self.weighting == "meta"
        for batch in data.epoch(self.batch_size, self.negative_ratio, mining, self._device, seed):
            yield batch, batch.kin

    def _validation_batches(self, data: LabelledPairs) -> Iterator[tuple[Batch, Any]]:
        size = self.batch_size if len(self.input_shape_) > 1 else _FEATURE_PAIRS_AT_ONCE
        for start in range(0, len(data), size):
            index, kin = (a[start : start + size] for a in (data.index, data.kin))
            yield make_batch(data.faces, index, kin, self._device, None), self.classes_[1 * kin]

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        if len(self.history) in self.lr_steps:
            for group in self.optimizer_.param_groups:
                group["lr"] *= 0.1
        super().on_epoch_begin(net, **kwargs)

    def _forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            for part in filter(None, (batch, batch.meta)):
                part.faces = self.module_.frozen(part.faces)
        logits = self.module_(batch.faces, batch.index)
        losses = cross_entropy(logits, batch.kin)
        self._check_finite(losses)
        return logits, losses

    def _check_finite(self, values: Tensor) -> None:
        if not values.isfinite().all():
            raise FloatingPointError(
                f"The loss turned NaN or infinite in epoch {len(self.history)}. "
                "Lower lr, miner_lr or virtual_lr."
            )

    def _mined(self, batch: Batch, logits: Tensor) -> Tensor:
        weights: Tensor = self.miner_(logits, batch.kin).clamp_min(1e-15)
        return balanced(weights, batch.kin) * len(weights) if self.balance else weights

    def _weights(self, batch: Batch, logits: Tensor, losses: Tensor) -> Tensor:
        """Return each pair's weight, after teaching the miner if there is one."""
        if batch.meta is None:
            weights = balanced(torch.ones_like(batch.kin), batch.kin)
            return weights * (-losses).expm1() ** _FOCUS if self.weighting == "focal" else weights
        objective, meta_loss = miner_objective(
            self.module_, self._mined(batch, logits), losses, batch, batch.meta, self.virtual_lr
        )
        self.miner_optimizer_.zero_grad()
        objective.backward()
        self.miner_optimizer_.step()
        self.history.record_batch("meta_loss", meta_loss.item())
        with torch.no_grad():
            weights = self._mined(batch, logits)
        return weights / weights.sum()

    def train_step(self, batch: tuple[Batch, Any], **fit_params: Any) -> dict[str, Tensor]:
        """Take one step. The one forward pass serves both the virtual and the real update."""
        try:
            return self._step(batch)
        except KeyboardInterrupt as interrupt:
            # skorch would swallow it, and a search would go on with a half-trained model.
            raise Interrupted from interrupt

    def _step(self, batch: tuple[Batch, Any]) -> dict[str, Tensor]:
        pairs = batch[0]
        self.module_.train()
        with seeded(pairs.seed, self._device):
            logits, losses = self._forward(pairs)
            weights = self._weights(pairs, logits, losses)
        loss = weights @ losses
        self._check_finite(loss)
        self.optimizer_.zero_grad()
        loss.backward()
        parameters = TeeGenerator(self.get_all_learnable_params())
        self.notify("on_grad_computed", named_parameters=parameters, batch=batch, training=True)
        self.optimizer_.step()
        self._record_shares(pairs.kin, logits, weights.detach())
        return {"loss": loss, "y_pred": logits}

    def _record_shares(self, kin: Tensor, logits: Tensor, weights: Tensor) -> None:
        shares, wrong = weights / weights.sum().clamp_min(1e-30), 1.0 * ((logits > 0) != kin)
        self.history.record_batch("kin_weight", float(shares @ kin))
        self.history.record_batch("error_weight", float(shares @ wrong))
        self.history.record_batch("error_rate", float(balanced(torch.ones_like(kin), kin) @ wrong))

    def validation_step(self, batch: tuple[Batch, Any], **fit_params: Any) -> dict[str, Tensor]:
        self.module_.eval()
        with torch.no_grad():
            logits, losses = self._forward(batch[0])
        return {"loss": losses.mean(), "y_pred": logits}


class _Epochs:
    """skorch asks for an iterator once, and iterates over it in every epoch."""

    def __init__(self, batches: Any, dataset: Any) -> None:
        self._batches, self._dataset = batches, dataset

    def __iter__(self) -> Any:
        return self._batches(self._dataset)
