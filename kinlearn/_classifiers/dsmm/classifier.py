"""The DSMM estimator."""

import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from ..._faces.crops import read_crops
from ..._pairs.families import count_families, find_families
from ..._pairs.pairs import Pairs
from ..._pairs.validation import as_labels, as_pairs, as_vector_pairs, holds_images
from ..._utils.parameters import check_memory, check_number, check_option, own_generator
from ..._utils.typing import Array, PathLike, Seed
from ...model_selection import KinshipShuffleSplit
from ..base import PairClassifier, check_direction
from .checkpoint import checkpoint_file, read_checkpoint, write_checkpoint
from .export import export_net, restore_net
from .mining import Miner
from .model import COHORT_SIZE, RelationNetwork
from .net import Interrupted, MiningNet
from .sampling import CROP, PADDED, LabelledPairs, TrainingSet, thinned, with_more_negatives
from .scoring import embed_faces, score_pairs


class DSMMClassifier(PairClassifier, MiningNet):
    """Discriminative sample meta-mining (Li et al., 2021), as a skorch net.

    A relation network scores a pair. It trains on batches with ``negative_ratio`` non-kin pairs
    for each kin pair, and a miner learns to weigh them so that one step helps most on a balanced
    meta batch. On images the backbone is ResNet-18, and on feature vectors a linear map. It
    needs the extra ``torch``.

    Parameters
    ----------
    module : class, default=RelationNetwork
        The kinship model, which these nested parameters shape:

        - ``module__backbone``: a torch module of yours, for one face, in place of ours.
        - ``module__weights``: "pretrained" (the default), a file, or None for random weights.
        - ``module__last_stage``: where ResNet-18 is cut, "stem" or "layer1" to "layer4".
          The default is "layer2".
        - ``module__frozen``: the last stage that is not trained, or None (the default).
        - ``module__grid``: feature maps are pooled to this many cells a side (4).
        - ``module__fusion``: "relation" (the default), "late" or "early".
        - ``module__relation_units``, ``module__hidden_units``: the widths of h (8) and r (32).
        - ``module__cosine``: whether the embeddings' cosine is added to r's output (True).
        - ``module__dropout``: the dropout on the embeddings (0.2).
    weighting : {"meta", "constant", "focal"}, default="meta"
        The miner; a weight of ``1 / negative_ratio`` for non-kin pairs; or that and focal loss.
    balance : bool, default=True
        Keep the two classes' total weights equal, so that the miner chooses within each. In the
        paper it also sets that share, and then hardly learns which labels to doubt.
    negative_ratio : int, default=4
        The paper's C. 1 gives balanced batches.
    negatives : {"shared", "independent", "listed"}, default="shared"
        Draw non-kin pairs among a batch's own faces, which are then encoded once; from all
        faces, as in the paper; or from the non-kin pairs of ``X``.
    batch_size : int, default=32
        The paper's m, the number of kin pairs in a batch.
    max_epochs : int, default=10
        The number of epochs. One has as many kin pairs as show each face once: all of them,
        unless faces are in several.
    optimizer : class, default=torch.optim.Adam
        The kinship model's optimiser, with ``optimizer__`` parameters.
    lr : float, default=1e-3
        Its learning rate.
    lr_steps : sequence of int, default=()
        The numbers of epochs after which ``lr`` falls to a tenth.
    criterion : class, default=Miner
        The miner, whose width is ``criterion__hidden_units`` (512).
    miner_optimizer : class, default=torch.optim.Adam
        The miner's optimiser. Under the paper's plain descent it hardly moves.
    miner_lr : float, default=3e-4
        The paper's beta. 0 freezes the miner.
    virtual_lr : float, default=1e-3
        The paper's alpha, the size of the virtual step.
    augment : bool, default=True
        Resize images to 73 pixels, cut 64 at random, and flip half of them.
    symmetric : bool, default=True
        Average the scores of a pair in both orders.
    train_split : float, splitter or None, default=0.15
        The share of families held out for the threshold, the probabilities and callbacks such as
        ``EarlyStopping``, which see up to 10,000 of their pairs of each class. With None the
        training pairs set the threshold, which costs accuracy.
    checkpoint : path, default=None
        A folder to save to after each epoch. The same ``fit`` resumes from it.
    random_state : int, RandomState or None, default=0
        Seeds the weights, the split and the batches.
    device : str, default="auto"
        "auto" takes a CUDA GPU if there is one.
    verbose : int, default=0
        Whether to print a line for each epoch.
    **kwargs
        Nested parameters, ``callbacks``, ``warm_start`` and the rest of ``skorch.NeuralNet``.

    Attributes
    ----------
    module_, miner_ : torch.nn.Module
        The kinship model and the miner.
    history : skorch.history.History
        Each epoch's "train_loss", "valid_loss", "meta_loss", and "kin_weight", the kin pairs'
        share of the sample weight. "error_weight" is the share of the wrongly scored pairs, and
        "error_rate" what it would be without mining.
    classes_, threshold_, slope_
        As in :class:`CosineClassifier`.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from kinlearn import DSMMClassifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import HOG
    >>> from kinlearn.preprocessing import IntraClassWhitening
    >>> data = make_kin_faces(60)
    >>> model = make_pipeline(HOG(), IntraClassWhitening(), DSMMClassifier(max_epochs=3))
    >>> len(model.fit(data.X, data.y)[-1].history[:, "kin_weight"])
    3
    """

    _stored = ("input_shape_", "seed_")
    _local = (("device", "auto"), ("checkpoint", None))
    _paths = (("module__weights", ("pretrained",)),)

    def __init__(
        self,
        module: Any = RelationNetwork,
        *,
        weighting: str = "meta",
        balance: bool = True,
        negative_ratio: int = 4,
        negatives: str = "shared",
        batch_size: int = 32,
        max_epochs: int = 10,
        optimizer: Any = torch.optim.Adam,
        lr: float = 1e-3,
        lr_steps: Sequence[int] = (),
        criterion: Any = Miner,
        miner_optimizer: Any = torch.optim.Adam,
        miner_lr: float = 3e-4,
        virtual_lr: float = 1e-3,
        augment: bool = True,
        symmetric: bool = True,
        train_split: Any = 0.15,
        checkpoint: PathLike | None = None,
        random_state: Seed = 0,
        device: Any = "auto",
        verbose: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            module,
            criterion,
            optimizer=optimizer,
            lr=lr,
            max_epochs=max_epochs,
            batch_size=batch_size,
            train_split=train_split,
            verbose=verbose,
            device=device,
            **kwargs,
        )
        self.weighting = weighting
        self.balance = balance
        self.negative_ratio = negative_ratio
        self.negatives = negatives
        self.lr_steps = lr_steps
        self.miner_optimizer = miner_optimizer
        self.miner_lr = miner_lr
        self.virtual_lr = virtual_lr
        self.augment = augment
        self.symmetric = symmetric
        self.checkpoint = checkpoint
        self.random_state = random_state

    def fit(self, X: Any, y: Any, trusted: Any = None) -> Self:
        """Train for ``max_epochs``, and calibrate.

        Parameters
        ----------
        X : Pairs or array-like
            Pairs of images or of feature vectors.
        y : array-like of shape (n_pairs,)
            Labels, of which the larger means kin.
        trusted : array-like of bool, of shape (n_pairs,), default=None
            The pairs whose labels are sure. Meta batches are drawn from these alone.
        """
        return self._train(X, y, trusted, afresh=not (self.warm_start and self.initialized_))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, trusted: Any = None) -> Self:
        """Train for ``max_epochs`` more. It takes what ``fit`` does, and ignores ``classes``."""
        return self._train(X, y, trusted, afresh=not self.initialized_)

    def pair_similarity(self, X: Any) -> Array:
        """Return the network's logit for each pair."""
        check_is_fitted(self)
        return score_pairs(self.module_, self._read(X, reset=False), symmetric=self.symmetric)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "slope_")

    def __repr__(self) -> str:
        defaults = type(self)().get_params(deep=False)
        changed = (
            f"{name}={getattr(value, '__name__', None) or repr(value)}"
            for name, value in sorted(self.get_params(deep=False).items())
            if name not in defaults or repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _read(self, X: Any, *, reset: bool) -> Pairs:
        pairs = as_pairs(X)
        if not (holds_images(pairs) if reset else len(self.input_shape_) > 1):
            return as_vector_pairs(pairs, self, reset=reset)
        return pairs.with_faces(read_crops(pairs, PADDED if self.augment else CROP))

    def _check_settings(self) -> None:
        check_option("weighting", self.weighting, ("meta", "constant", "focal"))
        check_option("negatives", self.negatives, ("shared", "independent", "listed"))
        for name in ("negative_ratio", "batch_size", "max_epochs"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name in ("lr", "miner_lr", "virtual_lr"):
            check_number(name, getattr(self, name))
        if self.negatives == "shared" and self.negative_ratio >= self.batch_size:
            raise ValueError(
                f"negative_ratio={self.negative_ratio} needs a batch_size above it, not "
                f"{self.batch_size}, or else negatives='independent'."
            )

    def _train(self, X: Any, y: Any, trusted: Any, *, afresh: bool) -> Self:
        self._check_settings()
        pairs = self._read(X, reset=afresh)
        kin, classes = as_labels(y, len(pairs))
        trusted = np.ones(len(kin), dtype=bool) if trusted is None else np.asarray(trusted)
        if trusted.shape != kin.shape or not np.isin(trusted, (0, 1)).all():
            raise ValueError(f"trusted must hold True or False for each of the {len(kin)} pairs.")
        images = holds_images(pairs)
        glance = pairs.faces[:, 4::8, 4::8].reshape(len(pairs.faces), -1) if images else pairs.faces
        check_direction(glance, pairs.index, kin)
        data = Pairs(pairs.faces, pairs.index, find_families(pairs, kin))

        if afresh:
            self._start(pairs)
        self.classes_, self.slope_, self.threshold_ = classes, 1.0, 0.0
        n_epochs = len(self.history) + self.max_epochs
        self.checkpoint_file_ = None
        if self.checkpoint is not None:
            past = None if afresh else self.history.to_list()
            self.checkpoint_file_ = checkpoint_file(self, data, kin, trusted, past)
            if self.checkpoint_file_.exists():
                read_checkpoint(self, self.checkpoint_file_)

        everything = LabelledPairs(data, kin, trusted.astype(bool))
        train, valid = self._split(everything)
        try:
            sets = TrainingSet(train, self.negatives), valid
            epochs = n_epochs - len(self.history)
            MiningNet.partial_fit(self, data, kin, epochs=epochs, sets=sets)
            cohort = train.index[:: -(-2 * len(train) // COHORT_SIZE)].ravel()
            self.module_.remember(embed_faces(self.module_, train.faces[cohort]))
            reference = train if valid is None else valid
            if self.negatives != "listed":
                reference = with_more_negatives(reference, self.seed_)
            scores = score_pairs(self.module_, reference, symmetric=self.symmetric)
            self._check_finite(torch.as_tensor(scores))
        except Interrupted:
            raise KeyboardInterrupt from None
        except Exception:
            del self.slope_  # A run that failed must not pass for a fitted model.
            raise
        self._calibrate(scores, reference.kin)
        return self

    def _start(self, pairs: Pairs) -> None:
        self.input_shape_ = (3, CROP, CROP) if holds_images(pairs) else pairs.faces.shape[1:]
        check_memory(
            40 * self.input_shape_[0] ** 2,
            f"DSMMClassifier on {self.input_shape_[0]:,} features",
            "Put IntraClassWhitening() before it, to reduce them.",
        )
        self.seed_ = int(own_generator(self.random_state).randint(2**31))
        self.initialize()

    def _split(self, data: LabelledPairs) -> tuple[LabelledPairs, LabelledPairs | None]:
        splitter = self.train_split
        if not splitter:
            return data, None
        if isinstance(splitter, Real):
            splitter = KinshipShuffleSplit(1, test_size=float(splitter), random_state=self.seed_)
            n_families = count_families(data.families, data.index[data.kin])
            if n_families * splitter.test_size < 2:
                warnings.warn(f"{n_families} families are too few to hold some out.", stacklevel=4)
                return data, None
        elif not hasattr(splitter, "split"):
            raise ValueError(
                f"train_split must be a share such as 0.2, a kinship splitter or None, not "
                f"{splitter!r}, which would put a family on both sides."
            )
        kept, held_out = next(iter(splitter.split(data, data.kin)))
        train, valid = (
            LabelledPairs(data[rows], data.kin[rows], data.trusted[rows])
            for rows in (kept, thinned(np.arange(len(data))[held_out], data.kin, self.seed_))
        )
        if self.negatives != "listed" and valid.kin.all():
            valid = with_more_negatives(valid, self.seed_)
        if valid.kin.all() or not valid.kin.any():
            raise ValueError("The validation split holds one class only; raise train_split.")
        return train, valid

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Return the two data sets that ``fit`` has made."""
        return fit_params["sets"]

    def notify(self, method_name: str, **kwargs: Any) -> None:
        """Call the callbacks, and write the checkpoint once they have all seen an epoch end."""
        super().notify(method_name, **kwargs)
        if method_name == "on_epoch_end" and self.checkpoint_file_ is not None:
            write_checkpoint(self, self.checkpoint_file_)

    def _stored_state(self) -> dict[str, Any]:
        return export_net(self)

    @classmethod
    def _from_stored(cls, state: dict[str, Any]) -> Any:
        return restore_net(cls, state)
