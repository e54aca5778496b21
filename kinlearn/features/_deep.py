"""Features from a pretrained network."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

from sklearn.utils import check_scalar

from .._faces.crops import crop_reader
from .._faces.face_map import map_faces
from .._pairs.pairs import Pairs
from .._pairs.steps import ImageTransformer
from .._utils.extras import require_extra
from .._utils.parameters import check_number, check_option
from .._utils.typing import Array, PathLike

_PIXELS_AT_ONCE = 2**18


class DeepFeatures(ImageTransformer):
    """The pooled activations of chosen stages of a frozen network.

    Early stages verify kin better than late ones. The output runs over stages, then channels,
    then cells. It needs the extra ``torch``.

    Parameters
    ----------
    network : {"resnet18", "dinov2-small"} or torch.nn.Module, default="resnet18"
        A module of yours gets ``(n, 3, size, size)`` images, standardised as for ImageNet.
    stages : str or sequence of str, default=None
        Names of submodules: "stem" and "layer1" to "layer4" for ResNet-18, "block1" to
        "block12" for DINOv2. None means "layer1", "block12", or your module's output.
    weights : "pretrained" or path, default="pretrained"
        For a built-in network, weights from the model hub or from a local file.
    size : int, default=64
        The side to which faces are resized. DINOv2 works in patches of 14 pixels.
    grid : int, default=4
        Each map is averaged in this many cells along each side.
    pooling : {"mean", "covariance"}, default="mean"
        "covariance" ignores the grid, and gives the covariance of the channels.
    sqrt : bool, default=True
        Take the signed square root.
    focus : float, default=0.0
        Weigh a cell at the distance ``r`` from the centre by ``exp(-focus * r**2)``, where
        ``r`` is 1 at the middle of an edge.
    mirror : bool, default=True
        Average the features of the face and its mirror image.
    device : str, default="auto"
        "auto" takes a CUDA GPU if there is one.
    n_jobs : int, default=None
        The number of joblib workers. They share torch's threads between them.

    Attributes
    ----------
    weights_ : dict of ndarray
        A built-in network's weights, so that a saved model needs no download.

    Examples
    --------
    >>> import torch
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import DeepFeatures
    >>> DeepFeatures(torch.nn.Conv2d(3, 8, 3), grid=2).transform(make_kin_faces(5).X).shape
    (10, 2, 32)
    """

    _stored = ("weights_", "weights_id_")
    _local, _paths = (("device", "auto"),), (("weights", ("pretrained",)),)

    def __init__(
        self,
        network: Any = "resnet18",
        stages: str | Sequence[str] | None = None,
        *,
        weights: PathLike = "pretrained",
        size: int = 64,
        grid: int = 4,
        pooling: str = "mean",
        sqrt: bool = True,
        focus: float = 0.0,
        mirror: bool = True,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.network = network
        self.stages = stages
        self.weights = weights
        self.size = size
        self.grid = grid
        self.pooling = pooling
        self.sqrt = sqrt
        self.focus = focus
        self.mirror = mirror
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the weights. Nothing is learned from ``X``."""
        self.weights_, self.weights_id_ = self._extraction().load(
            self.network, self._stages(), self.weights
        )
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and forget weights that no longer belong to them."""
        if params.keys() & {"network", "stages", "weights"}:
            self.__dict__.pop("weights_", None)
        super().set_params(**params)
        return self

    @staticmethod
    def _extraction() -> Any:
        require_extra("torch", "DeepFeatures")
        from .._networks import extraction

        return extraction

    def _stages(self) -> tuple[str, ...]:
        if self.stages:
            return (self.stages,) if isinstance(self.stages, str) else tuple(self.stages)
        if isinstance(self.network, str):
            return ("layer1",) if self.network == "resnet18" else ("block12",)
        return ("",)

    def _transform_faces(self, pairs: Pairs) -> Array:
        check_scalar(self.size, "size", Integral, min_val=16, max_val=1024)
        check_scalar(self.grid, "grid", Integral, min_val=1)
        check_option("pooling", self.pooling, ("mean", "covariance"))
        extraction, stages = self._extraction(), self._stages()
        if isinstance(self.network, str) and hasattr(self, "weights_"):
            weights, identity = self.weights_, self.weights_id_
        else:
            weights, identity = extraction.load(self.network, stages, self.weights)
        focus = check_number("focus", self.focus)
        pooling = extraction.Pooling(self.grid, self.pooling, self.sqrt, focus, self.mirror)
        with extraction.shared_threads(self.n_jobs):
            return map_faces(
                pairs,
                crop_reader(pairs.faces, self.size),
                extraction.Extractor(self.network, weights, stages, pooling, self.device),
                key=(identity, stages, self.size, pooling, str(self.device)),
                n_jobs=self.n_jobs,
                size=max(1, min(32, _PIXELS_AT_ONCE // self.size**2)),
                prefer="threads",
            )
