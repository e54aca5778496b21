"""The DSMM estimator."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..._faces.crops import read_crops
from ..._faces.framing import MAX_SIZE, Framing
from ..._pairs.families import find_families
from ..._pairs.leakage import remember_training, warn_if_scored_on_training
from ..._pairs.pairs import Pairs, PairsLike
from ..._pairs.validation import as_labels, as_pairs, as_vector_pairs, check_direction, holds_images
from ..._scoring.calibration import Calibration
from ..._scoring.scorer import PairClassifier
from ..._scoring.templates import Templates
from ..._utils.arrays import thinned
from ..._utils.memory import check_memory
from ..._utils.parameters import check_count, check_number, check_option, own_generator
from ..._utils.stored import NOT_STORED
from ..._utils.typing import Array, PathLike, Seed
from .backbones import framing_of
from .checkpoint import RunFile
from .export import export_net, restore_net
from .holdout import some_of, split, with_more_negatives
from .mining import Miner
from .model import COHORT_SIZE, RelationNetwork
from .net import MiningNet
from .precision import reduced_precision
from .sampling import LabelledPairs, TrainingSet
from .scoring import backbone_maps, compare_faces, embed_faces, encode_faces, for_scoring

# What "auto" means, for any other backbone and for SFace.
_AUTO: dict[str, tuple[Any, Any]] = {
    "weighting": ("meta", "constant"),
    "negative_ratio": (4, 16),
    "max_epochs": (10, 1),
}
# The paper resizes faces to 73 pixels, and cuts 64 from them.
_PADDING = 73 / 64
_SMALLEST_IMAGE = 16
# The feature backbone is a square matrix, with its gradients and its optimiser's state.
_BYTES_PER_WEIGHT = 40


class DSMMClassifier(PairClassifier, MiningNet):
    """Discriminative sample meta-mining (Li et al., 2021), as a skorch net.

    A relation network scores a pair. It trains on batches with ``negative_ratio`` non-kin pairs
    for each kin pair, and a miner learns to weigh them so that one step helps most on a balanced
    meta batch. The backbone is ResNet-18, SFace or your own on images, and a linear map on feature
    vectors. It needs the extra ``torch``, and :doc:`/dsmm` is its guide.

    Parameters
    ----------
    module : class, default=RelationNetwork
        The kinship model, which these nested parameters shape:

        - ``module__backbone``: "sface", or a torch module of yours for one face. The default is
          ResNet-18, or the linear map.
        - ``module__weights``: "pretrained" (the default), a file, or None for random weights.
        - ``module__last_stage``: where ResNet-18 is cut, "stem" or "layer1" to "layer4".
          The default is "layer2".
        - ``module__frozen``: the last stage that is not trained, or None. The default is None
          for ResNet-18, and "conv_11" of SFace's "conv_1" to "conv_14".
        - ``module__grid``: maps and tokens are pooled to this many cells a side (4).
          SFace's map is projected instead.
        - ``module__head``: a class of torch module that takes the place of h and r. It is built as
          ``head(n_features, **settings)`` from the ``module__head__`` parameters, and maps two
          batches of embeddings to logits.
        - ``module__fusion``: "relation" (the default), "late" or "early".
        - ``module__relation_units``, ``module__hidden_units``: the widths of h (8) and r (32).
        - ``module__cosine``: whether the embeddings' cosine is added to r's output (True).
        - ``module__dropout``: the dropout on the embeddings (0.2).
    weighting : {"auto", "meta", "constant", "focal"}, default="auto"
        The miner; a weight of ``1 / negative_ratio`` for non-kin pairs; or that and focal loss.
        "auto" is "meta", but "constant" for SFace.
    balance : bool, default=True
        Keep the two classes' total weights equal, so that the miner chooses within each. In the
        paper it also sets that share, and then hardly learns which labels to doubt.
    negative_ratio : int or "auto", default="auto"
        The paper's C. 1 gives balanced batches. "auto" is 4, or 16 for SFace, if a batch has
        so many other families to share.
    negatives : {"shared", "independent", "listed"}, default="shared"
        Draw non-kin pairs among a batch's own faces, which are then encoded once; from all
        faces, as in the paper; or from the non-kin pairs of ``X``.
    batch_size : int, default=32
        The paper's m, the number of kin pairs in a batch.
    max_epochs : int or "auto", default="auto"
        The number of epochs. One has as many kin pairs as show each face once: all of them,
        unless faces are in several. "auto" is 10, but 1 for SFace.
    optimizer : class, default=torch.optim.Adam
        The kinship model's optimiser, with ``optimizer__`` parameters.
    lr : float, default=1e-3
        Its learning rate.
    lr_steps : sequence of int, default=()
        The numbers of epochs after which ``lr`` falls to a tenth.
    criterion : {"cross-entropy", "contrastive"}, callable or class, default="cross-entropy"
        The pair loss. One of yours maps ``(logits, kin)`` to a loss for each pair, where ``kin``
        is 1.0 or 0.0. It may also ask for ``embeddings`` and ``families``. "contrastive" has the
        parameter ``criterion__temperature`` (0.08).
    miner : class, default=Miner
        The miner, whose width is ``miner__hidden_units`` (512).
    miner_optimizer : class, default=torch.optim.Adam
        The miner's optimiser.
    miner_lr : float, default=3e-4
        The paper's beta. 0 freezes the miner.
    virtual_lr : float, default=1e-3
        The paper's alpha, the size of the virtual step.
    image_size : int or "auto", default="auto"
        The side of the backbone's input. "auto" is 64 for ResNet-18 and 112 for SFace. For yours
        it is the size that a torchvision, timm or transformers model states, or else 64.
    augment : bool, default=True
        Flip half of the images. Except for SFace, also enlarge them by a seventh, and cut
        ``image_size`` pixels at random.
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
        Nested parameters, and ``callbacks`` and ``warm_start`` as in ``skorch.NeuralNet``.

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
    _compare_params = (
        "symmetric",
        "module__head",
        "module__relation_units",
        "module__hidden_units",
    )
    _local = (("device", "auto"), ("checkpoint", None))
    _paths = (("module__weights", ("pretrained",)),)

    def __init__(
        self,
        module: Any = RelationNetwork,
        *,
        weighting: str = "auto",
        balance: bool = True,
        negative_ratio: int | str = "auto",
        negatives: str = "shared",
        batch_size: int = 32,
        max_epochs: int | str = "auto",
        optimizer: Any = torch.optim.Adam,
        lr: float = 1e-3,
        lr_steps: Sequence[int] = (),
        criterion: Any = "cross-entropy",
        miner: Any = Miner,
        miner_optimizer: Any = torch.optim.Adam,
        miner_lr: float = 3e-4,
        virtual_lr: float = 1e-3,
        image_size: int | str = "auto",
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
        self.miner = miner
        self.miner_optimizer = miner_optimizer
        self.miner_lr = miner_lr
        self.virtual_lr = virtual_lr
        self.image_size = image_size
        self.augment = augment
        self.symmetric = symmetric
        self.checkpoint = checkpoint
        self.random_state = random_state

    @property
    def input_framing(self) -> Framing:
        """The crops that this classifier reads, if it is given images."""
        fitted_on_images = self.__sklearn_is_fitted__() and len(self.input_shape_) > 1
        side = self.input_shape_[-1] if fitted_on_images else self._image_side()
        if self.augment and not self._on_sface:
            side = round(side * _PADDING)
        return framing_of(self._backbone)._replace(size=side)

    @property
    def outside_weights(self) -> bool:
        """Whether the backbone starts from weights that were learned elsewhere, as yours may."""
        if isinstance(self._backbone, torch.nn.Module):
            return True
        on_features = self.__sklearn_is_fitted__() and len(self.input_shape_) == 1
        return not on_features and getattr(self, "module__weights", "pretrained") is not None

    def fit(self, X: PairsLike, y: ArrayLike, trusted: ArrayLike | None = None) -> Self:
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

    def partial_fit(
        self,
        X: PairsLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        trusted: ArrayLike | None = None,
    ) -> Self:
        """Train for ``max_epochs`` more. It takes what ``fit`` does, and ignores ``classes``."""
        return self._train(X, y, trusted, afresh=not self.initialized_)

    def encode(self, pairs: Pairs) -> Templates:
        """Return each face's template, with the embedding that the head compares."""
        check_is_fitted(self)
        return encode_faces(for_scoring(self.module_), self._read(pairs, reset=False).faces)

    def compare(self, first: Templates, second: Templates, index: Array | None = None) -> Array:
        """Return the network's logits for the templates in ``index``, or for all against all."""
        if index is None:
            return super().compare(first, second)
        model = for_scoring(self.module_)
        return compare_faces(model, first, second, index, symmetric=self.symmetric)

    def forward_iter(
        self, X: PairsLike, training: bool = False, device: Any = "cpu"
    ) -> Iterator[torch.Tensor]:
        """Yield ``pair_similarity`` as one tensor, which skorch's ``forward`` returns."""
        if training:
            raise ValueError("forward scores pairs as predict does, so training must be False.")
        yield torch.tensor(self.pair_similarity(X), dtype=torch.float32, device=device)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "calibration_")

    def __repr__(self) -> str:
        defaults = type(self)().get_params(deep=False)
        changed = (
            f"{name}={getattr(value, '__name__', None) or repr(value)}"
            for name, value in sorted(self.get_params(deep=False).items())
            if name not in defaults or repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    @property
    def _backbone(self) -> Any:
        return getattr(self, "module__backbone", None)

    @property
    def _on_sface(self) -> bool:
        return bool(self._backbone == "sface")

    def _setting(self, name: str) -> Any:
        value = getattr(self, name)
        if not (isinstance(value, str) and value == "auto"):
            return value
        value = _AUTO[name][self._on_sface]
        if name == "negative_ratio" and self.negatives == "shared":
            return max(1, min(value, self.batch_size - 1))
        return value

    def _image_side(self) -> int:
        own = framing_of(self._backbone).size
        if self.image_size == "auto":
            return own
        smallest, largest = (own, own) if self._on_sface else (_SMALLEST_IMAGE, MAX_SIZE // 2)
        return check_count("image_size", self.image_size, least=smallest, most=largest)

    def _read(self, X: PairsLike, *, reset: bool) -> Pairs:
        pairs = as_pairs(X)
        if not (holds_images(pairs) if reset else len(self.input_shape_) > 1):
            return as_vector_pairs(pairs, self, reset=reset)
        (remember_training if reset else warn_if_scored_on_training)(self, pairs)
        return pairs.with_faces(read_crops(pairs, self.input_framing.size))

    def _check_settings(self) -> None:
        self._check_skorch_settings()
        self._image_side()
        if self.criterion == NOT_STORED:
            raise ValueError("A model file holds no loss of yours, so set criterion again.")
        check_option("weighting", self.weighting, ("auto", "meta", "constant", "focal"))
        check_option("negatives", self.negatives, ("shared", "independent", "listed"))
        check_count("batch_size", self.batch_size)
        for name in ("negative_ratio", "max_epochs"):
            check_count(name, self._setting(name))
        for name in ("lr", "miner_lr", "virtual_lr"):
            check_number(name, getattr(self, name))
        if self.negatives == "shared" and self._setting("negative_ratio") >= self.batch_size:
            raise ValueError(
                f"negative_ratio={self._setting('negative_ratio')} needs a batch_size above it, "
                f"not {self.batch_size}, or else negatives='independent'."
            )

    def _labelled(
        self, X: PairsLike, y: ArrayLike, trusted: ArrayLike | None, *, reset: bool
    ) -> LabelledPairs:
        pairs = self._read(X, reset=reset)
        kin, classes = as_labels(y, len(pairs))
        trusted = np.ones(len(kin), dtype=bool) if trusted is None else np.asarray(trusted)
        if trusted.shape != kin.shape or not np.isin(trusted, (0, 1)).all():
            raise ValueError(f"trusted must hold True or False for each of the {len(kin)} pairs.")
        glance = pairs.faces[:, 4::8, 4::8] if holds_images(pairs) else pairs.faces
        check_direction(glance.reshape(len(glance), -1), pairs.index, kin)
        self.classes_ = classes
        return LabelledPairs(pairs.with_families(find_families(pairs, kin)), kin, trusted == 1)

    def _train(
        self, X: PairsLike, y: ArrayLike, trusted: ArrayLike | None, *, afresh: bool
    ) -> Self:
        """Train and calibrate. Bad input spares a model that was to be trained further."""
        self.check_training_readiness()
        if afresh:
            self._forget()
        self._check_settings()
        data = self._labelled(X, y, trusted, reset=afresh)
        try:
            if afresh:
                self._start(data)
            self._learn(data, afresh=afresh)
        except BaseException:
            self._forget()
            raise
        return self

    def _forget(self) -> None:
        """Become unfitted, so that a run that failed does not pass for a model."""
        self.initialized_ = False
        for name in ("calibration_", "classes_", "n_features_in_"):
            self.__dict__.pop(name, None)

    def _start(self, pairs: Pairs) -> None:
        side = self._image_side()
        self.input_shape_ = (3, side, side) if holds_images(pairs) else pairs.faces.shape[1:]
        check_memory(
            _BYTES_PER_WEIGHT * self.input_shape_[0] ** 2,
            f"DSMMClassifier on {self.input_shape_[0]:,} features",
            "Put IntraClassWhitening() before it, to reduce them.",
        )
        self.seed_ = int(own_generator(self.random_state).randint(2**31))
        self.initialize()

    def _learn(self, data: LabelledPairs, *, afresh: bool) -> None:
        self._check_callbacks()
        self.calibration_ = Calibration()  # Callbacks may score before the calibration.
        n_epochs = len(self.history) + self._setting("max_epochs")
        file = None
        if self.checkpoint is not None:
            past = [epoch.get("train_loss") for epoch in self.history]
            arrays = data.faces, data.index, data.families, data.kin, data.trusted
            file = RunFile(self, arrays, past)
        resumed = file is not None and file.read()

        train, valid = split(data, self.train_split, self.negatives, self.seed_)
        batches = TrainingSet(train, self.negatives, self.input_shape_[-1], self.augment)
        if afresh and not resumed and self.module_.projection is not None:
            with reduced_precision(self.module_):
                self.module_.projection.fit(partial(backbone_maps, self.module_), train[train.kin])
        if file is None or not file.finished:
            self._run(data, (batches, valid), n_epochs, file)
        self._finish(train, valid)

    def _finish(self, train: LabelledPairs, valid: LabelledPairs | None) -> None:
        """Give the model its cohort, and calibrate its scores on the held-out pairs."""
        cohort = thinned(train.index, COHORT_SIZE // 2).ravel()
        self.module_.remember(embed_faces(self.module_, train.faces[cohort]))
        reference = some_of(train, self.seed_) if valid is None else valid
        if self.negatives != "listed":
            reference = with_more_negatives(reference, self.seed_)
        faces = encode_faces(for_scoring(self.module_), reference.faces)
        scores = self.compare(faces, faces, reference.index)
        self._check_finite(torch.as_tensor(scores))
        self.calibration_ = Calibration.fit(scores, reference.kin)

    def _stored_state(self) -> dict[str, Any]:
        return export_net(self)

    @classmethod
    def _from_stored(cls, state: dict[str, Any]) -> Any:
        return restore_net(cls, state)
