"""Any ONNX face network, read at named layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._solvers.pca import leading_axes, sign_of_largest
from .._utils.typing import Array
from .files import TUNED, NetworkFile, Tuning
from .runtime import session

SFACE_MAP, SFACE_OUTPUT = "conv_14_relu", "fc1"
N_SFACE_OUTPUTS = 128
_NORM_EPSILON = 2e-5


class Outline(NamedTuple):
    """What a graph takes and gives. ``size`` is None where it takes any."""

    size: int | None
    channels_last: bool
    dtype: str
    output: str
    layers: tuple[str, ...]


@lru_cache(maxsize=8)
def outline(file: NetworkFile) -> Outline:
    from onnx.helper import tensor_dtype_to_np_dtype

    from .graphs import parse

    graph = parse(file).graph
    tensor = graph.input[0].type.tensor_type
    shape = [axis.dim_value for axis in tensor.shape.dim]
    dtype = tensor_dtype_to_np_dtype(tensor.elem_type)
    if dtype.kind != "f":
        raise ValueError(f"The network must take pixels as floats, but takes {dtype}.")
    if len(shape) != 4 or 3 not in (shape[1], shape[3]):
        raise ValueError(f"The network must take RGB images, but its input has the shape {shape}.")
    layers, reached = [], {graph.input[0].name}
    for node in graph.node:
        if reached.intersection(node.input):
            reached.update(node.output)
            layers.append(node.output[0])
    return Outline(shape[2] or None, shape[1] != 3, dtype.name, graph.output[0].name, tuple(layers))


@lru_cache(maxsize=2)
def channel_mixtures(sface: NetworkFile) -> Array:
    """Return mixtures of the channels of SFace's last map, as rows.

    They are the directions that its output layer reads most strongly, strongest first. A few of
    them keep nearly all that tells kin, and they follow from the weights alone.
    """
    from .graphs import plain_model, weights_of

    weights = weights_of(plain_model(sface))
    before, after = (
        weights[f"{norm}_gamma"] / np.sqrt(weights[f"{norm}_moving_var"] + _NORM_EPSILON)
        for norm in ("bn1", "fc1")
    )
    reading = weights["pre_fc1_weight_dequantized"] * after[:, None]
    reading = reading.reshape(len(after), len(before), -1).transpose(1, 0, 2)
    reading = reading.reshape(len(before), -1).astype(float)
    axes = leading_axes(reading @ reading.T, len(reading))[1]
    return (sign_of_largest(axes) * axes * before).astype(np.float32, order="C")


@dataclass(frozen=True)
class FaceNetwork:
    """Maps RGB images in 0-255 to the activations of ``layers``.

    ``mixtures`` replace the channels of the layer ``SFACE_MAP``.
    """

    file: NetworkFile
    layers: tuple[str, ...]
    pixel_range: tuple[float, float]
    mixtures: Array | None = None
    tuning: Tuning | None = None

    def __post_init__(self) -> None:
        known = outline(self.file).layers
        if unknown := [layer for layer in self.layers if layer.removesuffix(TUNED) not in known]:
            raise ValueError(
                f"The network has no layer {unknown[0]!r}. Its last ones are {list(known[-12:])}."
            )

    def __call__(self, images: Array) -> list[Array]:
        low, high = self.pixel_range
        pixels = images if outline(self.file).channels_last else images.transpose(0, 3, 1, 2)
        inputs = pixels.astype(np.float32, order="C") * np.float32((high - low) / 255) + low
        inputs = inputs.astype(outline(self.file).dtype, copy=False)
        if self.file.pinned_name != "sface" or SFACE_OUTPUT not in self.layers:
            maps = self._one_by_one(inputs, self.layers)
        else:
            # The output layer's time goes into reading its weights, so it takes all faces at once.
            maps = self._one_by_one(inputs, sorted({*self.layers, SFACE_MAP} - {SFACE_OUTPUT}))
            shape = (None, *maps[SFACE_MAP].shape[1:])
            dense = session(self.file, shape, outputs=(SFACE_OUTPUT,), start=SFACE_MAP)
            (maps[SFACE_OUTPUT],) = dense.run(None, {SFACE_MAP: maps[SFACE_MAP]})
        return [self._mixed(layer, maps[layer]) for layer in self.layers]

    def _one_by_one(self, inputs: Array, layers: Sequence[str]) -> dict[str, Array]:
        """Convolutions are no faster in batches, and many graphs are fixed to one image."""
        shape = (1, *inputs.shape[1:])
        runner = session(self.file, shape, outputs=tuple(layers), tuning=self.tuning)
        name = runner.get_inputs()[0].name
        results = [runner.run(None, {name: face[None]}) for face in inputs]
        maps = (np.concatenate(layer, dtype=np.float32) for layer in zip(*results, strict=True))
        return dict(zip(layers, maps, strict=True))

    def _mixed(self, layer: str, maps: Array) -> Array:
        if self.mixtures is None or layer.removesuffix(TUNED) != SFACE_MAP:
            return maps
        mixed = self.mixtures @ maps.reshape(*maps.shape[:2], -1)
        return mixed.reshape(len(maps), -1, *maps.shape[2:])
