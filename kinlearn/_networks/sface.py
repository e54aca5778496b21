"""SFace's convolutions in torch, with the weights of its ONNX file."""

from collections import OrderedDict
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .._utils.typing import Array
from .files import NetworkFile

STAGES = tuple(f"conv_{i}" for i in range(1, 15))
_WIDTHS = (32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024)
_HALVING_STAGES = ("conv_3", "conv_5", "conv_7", "conv_13")
_BATCH_NORM_EPSILON = 1e-3
# The graph subtracts the first from each pixel, and divides by the second.
PIXEL_CENTRE, PIXEL_SPREAD = 127.5, 128.0


class _Unit(nn.Module):
    """A convolution, a batch norm with fixed statistics, and a PReLU.

    ``weight`` has a root mean square of 1, and ``gain`` holds its scale and the batch norm's. One
    learning rate then changes every layer by the same share.
    """

    def __init__(self, n_in: int, n_out: int, side: int, stride: int = 1, groups: int = 1) -> None:
        super().__init__()
        self.stride, self.padding, self.groups = stride, side // 2, groups
        self.weight = nn.Parameter(torch.randn(n_out, n_in // groups, side, side))
        self.bias = nn.Parameter(torch.zeros(n_out))
        self.gain = nn.Buffer(torch.full((n_out, 1, 1, 1), self.weight[0].numel() ** -0.5))
        self.slope = nn.Buffer(torch.full((n_out,), 0.75))

    def forward(self, x: Tensor) -> Tensor:
        weight = self.gain * self.weight
        # Dilation does nothing to a kernel of one pixel, except that a CPU then runs it in oneDNN.
        dilation = 2 if x.is_cpu and not self.padding else 1
        strides, paddings, dilations = ((n, n) for n in (self.stride, self.padding, dilation))
        x = functional.conv2d(x, weight, self.bias, strides, paddings, dilations, self.groups)
        if not x.requires_grad:
            return functional.prelu(x, self.slope)
        # The same function. Torch's own takes as long to differentiate as the convolutions.
        return torch.lerp(x.relu(), x, self.slope.to(x.dtype)[:, None, None])


def sface(last_stage: str = "conv_14") -> nn.Sequential:
    """Return the convolutions up to and including ``last_stage``."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(conv_1=_Unit(3, _WIDTHS[0], 3))
    later = STAGES[1 : STAGES.index(last_stage) + 1]
    for stage, (n_in, n_out) in zip(later, pairwise(_WIDTHS), strict=False):
        depthwise = _Unit(n_in, n_in, 3, stride=1 + (stage in _HALVING_STAGES), groups=n_in)
        layers[stage] = nn.Sequential(OrderedDict(dw=depthwise, pw=_Unit(n_in, n_out, 1)))
    return nn.Sequential(layers)


def state_from(file: NetworkFile) -> dict[str, Tensor]:
    """Return the ONNX file's weights under the names that ``sface`` gives them."""
    from .graphs import plain_model, weights_of

    model = plain_model(file, [f"{STAGES[-1]}_relu"])
    weights = weights_of(model)
    constants = {
        node.name: [weights[name] for name in node.input if name in weights]
        for node in model.graph.node
    }
    units = {STAGES[0]: STAGES[0]}
    for stage in STAGES[1:]:
        units |= {f"{stage}.dw": f"{stage}_dw", f"{stage}.pw": stage}
    state: dict[str, Array] = {}
    for ours, theirs in units.items():
        (kernel,), (slope,) = constants[f"{theirs}_conv2d"], constants[f"{theirs}_relu"]
        gamma, beta, mean, variance = constants[f"{theirs}_batchnorm"]
        factor, size = gamma / np.sqrt(variance + _BATCH_NORM_EPSILON), np.sqrt(np.mean(kernel**2))
        state |= {
            f"{ours}.weight": kernel / size,
            f"{ours}.bias": beta - factor * mean,
            f"{ours}.gain": (factor * size).reshape(-1, 1, 1, 1),
            f"{ours}.slope": slope.ravel(),
        }
    return {name: torch.tensor(array) for name, array in state.items()}
