"""Algorithm 1 of the DSMM paper, as skorch's training loop."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

import torch
from skorch.callbacks import PassthroughScoring
from skorch.utils import TeeGenerator
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..._networks.pretrained import using_threads
from ..._utils.arrays import blocks
from .checkpoint import RunFile
from .kernels import FastKernels
from .losses import cross_entropy, extras_of, pair_losses
from .mining import balanced, miner_objective
from .precision import reduced_precision
from .sampling import Batch, LabelledPairs, TrainingSet
from .scoring import embed_faces, pairs_at_once
from .seeding import seeded
from .wiring import WiredNet

_FOCAL_EXPONENT = 2
_RATE_DECAY = 0.1
_LEAST_WEIGHT = 1e-15
_RECORDED = ("meta_loss", "kin_weight", "error_weight", "error_rate")


class _Stopped(KeyboardInterrupt):
    """A callback's request to stop early. skorch's own loop cannot tell it from Ctrl-C."""


class _Epochs:
    """skorch asks for an iterator once, and iterates over it in every epoch."""

    def __init__(self, batches: Any, dataset: Any) -> None:
        self._batches, self._dataset = batches, dataset

    def __iter__(self) -> Any:
        return self._batches(self._dataset)


class MiningNet(WiredNet):
    """The epochs and the training step. ``DSMMClassifier`` adds the data and the calibration."""

    _run_file: RunFile | None = None

    def _setting(self, name: str) -> Any:
        """Return a parameter's value, with "auto" resolved."""
        raise NotImplementedError

    def _run(
        self,
        data: LabelledPairs,
        sets: tuple[TrainingSet, LabelledPairs | None],
        n_epochs: int,
        file: RunFile | None,
    ) -> None:
        """Train until the history has ``n_epochs``, or until a callback stops it.

        ``sets`` are the training and the held-out part of ``data``.
        """
        self.notify("on_train_begin", X=data, y=data.kin)
        if file is not None:
            file.resume_callbacks()
        # A net on features is so small that more threads only slow it.
        n_threads = torch.get_num_threads() if self.module_.on_images else 1
        self._run_file = file
        try:
            with suppress(_Stopped), using_threads(n_threads), reduced_precision(self.module_):
                self.fit_loop(sets, epochs=n_epochs - len(self.history))
        finally:
            del self._run_file
        self.notify("on_train_end", X=data, y=data.kin)
        if file is not None:
            file.write(finished=True)

    def notify(self, method_name: str, **kwargs: Any) -> None:
        """Call the callbacks, and write the checkpoint once they have all seen an epoch end."""
        try:
            super().notify(method_name, **kwargs)
        except KeyboardInterrupt:
            raise _Stopped from None
        if method_name == "on_epoch_end" and self._run_file is not None:
            self._run_file.write()

    def get_default_callbacks(self) -> Any:
        """Return skorch's callbacks, and those that average the miner's figures over an epoch."""
        extra = [
            (name, PassthroughScoring(name, lower_is_better=None, on_train=True))
            for name in _RECORDED
        ]
        return [*super().get_default_callbacks(), *extra]

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: object) -> Any:
        """Return the two data sets that ``fit`` has made."""
        if not (isinstance(X, tuple) and isinstance(X[0], TrainingSet)):
            self._refuse()
        return X

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        """Return the batches of one of those data sets, which are drawn anew for each epoch."""
        if not isinstance(dataset, TrainingSet if training else LabelledPairs):
            self._refuse()
        return _Epochs(self._training_batches if training else self._validation_batches, dataset)

    def _training_batches(self, data: TrainingSet) -> Iterator[tuple[Batch, Any]]:
        # Seeded by the epoch, so that a resumed run draws what the killed one would have.
        seed, mining = (self.seed_, len(self.history)), self._setting("weighting") == "meta"
        ratio = self._setting("negative_ratio")
        for batch in data.epoch(self.batch_size, ratio, mining, self._device, seed):
            yield batch, batch.kin

    def _validation_batches(self, data: LabelledPairs) -> Iterator[tuple[Batch, Any]]:
        """Embed each face once, and yield batches whose faces are those embeddings."""
        embedded = embed_faces(self.module_, data.faces, mirror=False)
        for part in blocks(len(data), pairs_at_once(embedded[0].numel())):
            index, kin = data.index[part], data.kin[part]
            rows, labels = (torch.tensor(a, device=embedded.device) for a in (index, kin))
            yield Batch(embedded, rows, labels.float()), self.classes_[1 * kin]

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        """Lower the learning rate after the epochs in ``lr_steps``."""
        if len(self.history) in self.lr_steps:
            for group in self.optimizer_.param_groups:
                group["lr"] *= _RATE_DECAY
        super().on_epoch_begin(net, **kwargs)

    def get_loss(
        self, y_pred: Tensor, y_true: Tensor, X: Any = None, training: bool = True
    ) -> Tensor:
        """Return each pair's loss, given its logit and 1.0 for kin or 0.0 for non-kin.

        In training, ``X`` is a dict of the batch's "embeddings" and "families".
        """
        # A validation batch may hold one class only, in which there is nothing to contrast.
        loss = cross_entropy if X is None and extras_of(self.criterion_) else self.criterion_
        return pair_losses(loss, y_pred, y_true, **X or {})

    def _check_finite(self, values: Tensor) -> Tensor:
        if not values.isfinite().all():
            raise FloatingPointError(
                f"The loss turned NaN or infinite in epoch {len(self.history)}. "
                "Lower lr, miner_lr or virtual_lr."
            )
        return values

    def _mined(self, batch: Batch, logits: Tensor) -> Tensor:
        weights: Tensor = self.miner_(logits, batch.kin).clamp_min(_LEAST_WEIGHT)
        return balanced(weights, batch.kin) * len(weights) if self.balance else weights

    def _weights(self, batch: Batch, logits: Tensor, losses: Tensor) -> Tensor:
        """Return each pair's weight, after teaching the miner if there is one."""
        if batch.meta is None:
            weights = balanced(torch.ones_like(batch.kin), batch.kin)
            if self.weighting == "focal":
                return weights * (-cross_entropy(logits, batch.kin)).expm1() ** _FOCAL_EXPONENT
            return weights
        objective, meta_loss = miner_objective(
            self.module_,
            self.criterion_,
            self._mined(batch, logits),
            losses,
            batch,
            self.virtual_lr,
        )
        self.miner_optimizer_.zero_grad()
        objective.backward()
        self.miner_optimizer_.step()
        self.history.record_batch("meta_loss", meta_loss.item())
        with torch.no_grad():
            weights = self._mined(batch, logits)
        return weights / weights.sum()

    def train_step(self, batch: tuple[Batch, Any], **fit_params: object) -> dict[str, Tensor]:
        """Take one step. The one forward pass serves both the virtual and the real update."""
        pairs = batch[0]
        self._set_training(True)
        with torch.no_grad():
            for part in filter(None, (pairs, pairs.meta)):
                part.faces = self.module_.frozen(part.faces)
        # Torch's fused attention has no second derivative, which the miner needs.
        attention = nullcontext() if pairs.meta is None else sdpa_kernel(SDPBackend.MATH)
        with seeded(pairs.seed, self._device), attention, FastKernels():
            logits, embeddings = self.module_(pairs.faces, pairs.index)
            extras = {"embeddings": embeddings, "families": pairs.families}
            losses = self._check_finite(self.get_loss(logits, pairs.kin, extras, training=True))
            weights = self._weights(pairs, logits, losses)
        loss = self._check_finite(weights @ losses)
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

    @torch.no_grad()
    def validation_step(self, batch: tuple[Batch, Any], **fit_params: object) -> dict[str, Tensor]:
        """Return the mean loss and the logits of some held-out pairs."""
        pairs = batch[0]
        self._set_training(False)
        logits = self.module_.compare_rows(pairs.faces, pairs.index)[0]
        losses = self._check_finite(self.get_loss(logits, pairs.kin, training=False))
        return {"loss": losses.mean(), "y_pred": logits}
