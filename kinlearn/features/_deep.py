"""Features from a pretrained network."""

import os
import warnings
from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._faces.crops import map_crops
from .._faces.framing import ARCFACE, KINFACEW, MAX_SIZE, Framing
from .._networks.face_network import (
    N_SFACE_OUTPUTS,
    SFACE_MAP,
    SFACE_OUTPUT,
    FaceNetwork,
    channel_mixtures,
    outline,
)
from .._networks.files import TUNED, NetworkFile, TunedWeights, Tuning, pinned_network, read_network
from .._pairs.digests import digests
from .._pairs.pairs import Pairs, PairsLike, is_file
from .._pairs.steps import ImageTransformer
from .._solvers.pooling import Network, Pooling, extract
from .._utils.extras import require_extra
from .._utils.parameters import check_count, check_number, check_option
from .._utils.typing import Array

_ONNX_FACES_AT_ONCE, _TORCH_FACES_AT_ONCE, _PIXELS_AT_ONCE = 8, 32, 2**18
_DEFAULT_STAGES = {"resnet18": "layer1", "dinov2-small": "block12"}
_TORCH_GRID = 4


class DeepFeatures(ImageTransformer):
    """The pooled activations of chosen stages of a frozen network.

    Inner stages verify kin better than a network's output. The features run over stages, then
    channels, then cells. "sface" and ONNX files run on ONNX Runtime, and want crops in the
    "arcface" framing of :class:`~kinlearn.preprocessing.FaceCropper`. The other networks need the
    extra ``torch``.

    Parameters
    ----------
    network : str, path or torch.nn.Module, default="resnet18"
        "sface", a face recognition network; "resnet18" or "dinov2-small", which know general
        images; the path of an ONNX face network; or a module of yours, which gets
        ``(n, 3, size, size)`` images, standardised as for ImageNet.
    stages : str or sequence of str, default=None
        For SFace, "conv_1_relu" to "conv_14_relu" (the default) and its output "fc1". For
        ResNet-18, "stem" and "layer1" (the default) to "layer4". For DINOv2, "block1" to
        "block12" (the default). For your own network, any value in its graph or any of its
        submodules, and by default its output.
    weights : "pretrained" or path, default="pretrained"
        For ResNet-18 and DINOv2, the published weights or a local file.
        The pretrained model keeps its changes to SFace here.
    size : int, default=None
        The side to which faces are resized. None means an ONNX graph's own, and otherwise 64.
        DINOv2 works in patches of 14 pixels.
    grid : int, default=None
        Each map is averaged in this many cells along each side. None keeps an ONNX network's
        cells as they are, and otherwise means 4.
    pooling : {"mean", "covariance"}, default="mean"
        "covariance" ignores the grid, and gives the covariance of the channels.
    sqrt : bool, default=None
        Take the signed square root. None means to do so for torch networks alone.
    focus : float, default=0.0
        Weigh a cell at the distance ``r`` from the centre by ``exp(-focus * r**2)``, where
        ``r`` is 1 at the middle of an edge.
    mirror : bool, default=True
        Average the features of the face and its mirror image.
    channels : int or None, default=128
        For "sface", the 1,024 channels of its last map are reduced to this many mixtures: those
        that its output layer reads most strongly. None keeps the channels as they are.
    identity : bool, default=False
        For "sface", also keep its outputs, which tell who a face is. They are no part of the
        features, but a pipeline with ``look_alikes`` compares them, and albums group faces by them.
    pixel_range : (float, float), default=None
        What an ONNX network wants for black and white. None means the usual (-1, 1), and
        (0, 255) for SFace, which scales by itself.
    device : str, default="auto"
        For torch networks. "auto" takes a CUDA GPU if there is one.
    n_jobs : int, default=None
        The number of joblib workers. They share torch's threads between them.

    Attributes
    ----------
    weights_ : dict of ndarray
        The weights of ResNet-18 or DINOv2, so that a saved model needs no download.
    graph_ : object
        An ONNX network's bytes, for the same reason.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> from kinlearn.features import DeepFeatures
    >>> from kinlearn.preprocessing import FaceCropper
    >>> crops = FaceCropper(framing="arcface").transform([astronaut()])
    >>> DeepFeatures("sface", "fc1").transform(crops).shape
    (1, 128)
    """

    _stored = ("weights_", "weights_id_", "graph_", "mixtures_")
    _local = (("device", "auto"),)
    _paths = (("weights", ("pretrained",)),)

    def __init__(
        self,
        network: Any = "resnet18",
        stages: str | Sequence[str] | None = None,
        *,
        weights: Any = "pretrained",
        size: int | None = None,
        grid: int | None = None,
        pooling: str = "mean",
        sqrt: bool | None = None,
        focus: float = 0.0,
        mirror: bool = True,
        channels: int | None = 128,
        identity: bool = False,
        pixel_range: tuple[float, float] | None = None,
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
        self.channels = channels
        self.identity = identity
        self.pixel_range = pixel_range
        self.device = device
        self.n_jobs = n_jobs

    @property
    def input_framing(self) -> Framing:
        """The crops that this step is made for."""
        if not self._is_onnx:
            return Framing(self.size or KINFACEW.size, KINFACEW.template)
        own = None if self.network == "sface" else outline(self._graph()).size
        return Framing(self.size or own or ARCFACE.size, ARCFACE.template)

    @property
    def outside_weights(self) -> bool:
        """Whether the features rest on weights that were learned elsewhere, which they do."""
        return True

    @property
    def learned_on(self) -> Sequence[str]:
        """The labels of the families that the weights were tuned on, if they were."""
        return self.weights.families if self._is_tuned else ()

    def fit(self, X: PairsLike, y: ArrayLike | None = None) -> Self:
        """Load the weights. Nothing is learned from ``X``."""
        if self._is_onnx:
            self.graph_, self.mixtures_ = self._load_graph(), self._load_mixtures()
        else:
            self.weights_, self.weights_id_ = self._torch().load(
                self.network, self._stages(), self.weights
            )
        return self

    def set_params(self, **params: object) -> Self:
        """Set parameters, and forget weights that no longer belong to them."""
        if params.keys() & {"network", "stages", "weights", "channels"}:
            for name in self._stored:
                self.__dict__.pop(name, None)
        super().set_params(**params)
        return self

    @property
    def _is_onnx(self) -> bool:
        if is_file(self.network):
            return self.network not in _DEFAULT_STAGES
        return isinstance(self.network, NetworkFile)

    @property
    def _is_tuned(self) -> bool:
        return self.network == "sface" and isinstance(self.weights, TunedWeights)

    @property
    def _keeps_outputs(self) -> bool:
        return self.network == "sface" and self.identity

    def _load_graph(self) -> NetworkFile:
        if isinstance(self.network, NetworkFile):
            return self.network
        if self.network == "sface":
            return pinned_network("sface")
        if not os.path.isfile(os.path.expanduser(self.network)):
            raise ValueError(
                f"network must be one of {['sface', *_DEFAULT_STAGES]}, a torch module or an ONNX "
                f"file, but there is no file {os.fspath(self.network)!r}."
            )
        return read_network(self.network)

    def _load_mixtures(self) -> Array | None:
        if self.network != "sface" or self.channels is None or SFACE_MAP not in self._stages():
            return None
        count = check_count("channels", self.channels)
        return channel_mixtures(self._graph())[:count]

    def _graph(self) -> NetworkFile:
        return self.graph_ if hasattr(self, "graph_") else self._load_graph()

    @staticmethod
    def _torch() -> Any:
        require_extra("torch", "DeepFeatures with this network")
        from .._networks import extraction

        return extraction

    def _stages(self) -> tuple[str, ...]:
        if self.stages:
            return (self.stages,) if isinstance(self.stages, str) else tuple(self.stages)
        if self._is_onnx:
            return (SFACE_MAP if self.network == "sface" else outline(self._graph()).output,)
        return (_DEFAULT_STAGES[self.network] if isinstance(self.network, str) else "",)

    def _check_settings_apply(self) -> None:
        """Point out each setting that this kind of network would ignore."""
        is_built_in = isinstance(self.network, str) and not self._is_onnx
        ignored = {
            "weights": self.weights != "pretrained" and not (is_built_in or self._is_tuned),
            "device": self._is_onnx and str(self.device) not in ("auto", "cpu"),
            "pixel_range": self.pixel_range is not None and not self._is_onnx,
        }
        for name in filter(ignored.get, ignored):
            message = f"{name}={getattr(self, name)!r} has no effect on this kind of network."
            warnings.warn(message, stacklevel=3)

    def _pooling(self) -> Pooling:
        check_option("pooling", self.pooling, ("mean", "covariance"))
        if self.grid is not None:
            check_count("grid", self.grid)
        grid = self.grid or (None if self._is_onnx else _TORCH_GRID)
        sqrt = not self._is_onnx if self.sqrt is None else self.sqrt
        return Pooling(grid, self.pooling, sqrt, check_number("focus", self.focus), self.mirror)

    def _runner(self) -> tuple[Network, Hashable]:
        """Return the network, and a key for all that its activations depend on."""
        stages = self._stages()
        if self._is_onnx:
            graph = self._graph()
            low, high = self.pixel_range or ((0, 255) if graph.pinned_name == "sface" else (-1, 1))
            mixtures = self.mixtures_ if hasattr(self, "mixtures_") else self._load_mixtures()
            tuning = Tuning.of(self.weights.changes) if self._is_tuned else None
            if tuning is not None:
                if stages != (SFACE_MAP,):
                    raise ValueError(f"With tuned weights, the stage must be {SFACE_MAP!r}.")
                stages = SFACE_MAP + TUNED, SFACE_MAP
            stages += (SFACE_OUTPUT,) * self._keeps_outputs
            key = (graph.sha256, stages, low, high, mixtures is None or digests(mixtures[None])[0])
            return FaceNetwork(graph, stages, (low, high), mixtures, tuning), (key, tuning)
        if isinstance(self.network, str) and hasattr(self, "weights_"):
            weights, digest = self.weights_, self.weights_id_
        else:
            weights, digest = self._torch().load(self.network, stages, self.weights)
        network = self._torch().Extractor(self.network, weights, stages, self.device)
        return network, (digest, stages, str(self.device))

    def _transform_pairs(self, pairs: Pairs) -> Pairs:
        """Keep what the published SFace sees beside the features, for score normalisation."""
        features, extras = self._activations(pairs), {}
        if self._keeps_outputs:
            features, extras["outputs"] = np.hsplit(features, [-N_SFACE_OUTPUTS])
        if self._is_tuned:
            features, extras["untuned"] = np.hsplit(features, 2)
        return pairs.with_faces(features)._with_extras(**extras)

    def _activations(self, pairs: Pairs) -> Array:
        if self.size is not None:
            check_count("size", self.size, least=16, most=MAX_SIZE)
        self._check_settings_apply()
        pooling, size = self._pooling(), self.input_framing.size
        network, key = self._runner()
        at_once = max(1, min(_TORCH_FACES_AT_ONCE, _PIXELS_AT_ONCE // size**2))
        with nullcontext() if self._is_onnx else self._torch().shared_threads(self.n_jobs):
            return map_crops(
                pairs,
                size,
                partial(extract, network, pooling),
                key=(key, size, pooling),
                n_jobs=self.n_jobs,
                size=_ONNX_FACES_AT_ONCE if self._is_onnx else at_once,
            )

    def _stored_state(self) -> dict[str, Any]:
        """Store an ONNX network itself, fitted or not, and never its path."""
        state = super()._stored_state()
        if self._is_onnx:
            state["graph_"] = self._graph()
            state["network"] = "sface" if self.network == "sface" else state["graph_"]
        return state
