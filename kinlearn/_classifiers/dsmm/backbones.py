"""The networks that embed one face, and the images that each takes."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from numbers import Integral
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..._faces.framing import ARCFACE, KINFACEW, Framing
from ..._networks import pretrained, resnet, sface
from ..._utils.parameters import check_option
from ..._utils.typing import PathLike
from . import face_network
from .precision import Stages


class BuiltIn(NamedTuple):
    """A built-in network's crops and stages, and where it is cut and frozen by default."""

    framing: Framing
    stages: Sequence[str]
    last_stage: str
    frozen: str | None


BUILT_IN = {
    "resnet18": BuiltIn(KINFACEW, resnet.STAGES, "layer2", None),
    "sface": BuiltIn(ARCFACE, sface.STAGES, "conv_14", "conv_11"),
}


def framing_of(backbone: Any) -> Framing:
    """Return a backbone's own crops. torchvision, timm and transformers each state a size."""
    if not isinstance(backbone, nn.Module):
        check_option("module__backbone, unless it is a torch module,", backbone, (None, *BUILT_IN))
        return BUILT_IN[backbone or "resnet18"].framing
    stated = (
        getattr(backbone, "image_size", None),
        getattr(getattr(backbone, "patch_embed", None), "img_size", None),
        getattr(backbone, "pretrained_cfg", {}).get("input_size"),
        getattr(getattr(backbone, "config", None), "image_size", None),
    )
    sides = (size[-1] if isinstance(size, Sequence) else size for size in stated)
    side = next((int(side) for side in sides if isinstance(side, Integral)), KINFACEW.size)
    return KINFACEW._replace(size=side)


def as_tensor(output: Any) -> Tensor:
    """Take the first of several outputs, which for a transformer is its last tokens."""
    if isinstance(output, Mapping):
        output = list(output.values())
    tensor: Tensor = output[0] if isinstance(output, list | tuple) else output
    return tensor


class _FeatureBackbone(nn.Module):
    """A linear map that starts as the identity, between two scalings to a fixed length."""

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.change = nn.Parameter(torch.zeros(n_features, n_features))

    def forward(self, x: Tensor) -> Tensor:
        x = functional.normalize(x)
        return functional.normalize(x + x @ self.change) * len(self.change) ** 0.5


def _resnet(weights: PathLike | None, last_stage: str, n_channels: int) -> nn.Sequential:
    state = None if weights is None else pretrained.read_weights("resnet18", weights)
    trunk = pretrained.build("resnet18", last_stage, state)
    if n_channels > 3:  # Early fusion stacks the two faces.
        first = nn.Conv2d(n_channels, 64, 7, 2, 3, bias=False)
        first.weight.data = trunk.state_dict()["conv1.weight"].repeat(1, 2, 1, 1) / 2
        trunk.conv1 = first
    return Stages(OrderedDict(trunk.named_children()))


def build_backbone(
    backbone: nn.Module | str | None,
    shape: Sequence[int],
    weights: PathLike | None,
    last_stage: str,
    frozen: str | None,
) -> tuple[nn.Module, nn.Module]:
    """Return the frozen and the trained part of a backbone for this shape of input, on the CPU."""
    if isinstance(backbone, nn.Module):
        return nn.Identity(), deepcopy(backbone).cpu()
    if len(shape) == 1:
        if backbone is not None:
            raise ValueError(f"module__backbone={backbone!r} takes images, not feature vectors.")
        return nn.Identity(), _FeatureBackbone(shape[0])

    built_in = BUILT_IN[backbone or "resnet18"]
    last_stage = built_in.last_stage if last_stage == "auto" else last_stage
    frozen = built_in.frozen if frozen == "auto" else frozen
    if shape[0] > 3 and (frozen is not None or backbone == "sface"):
        raise ValueError("Early fusion changes the first layer, so it needs ResNet-18, unfrozen.")
    if backbone == "sface":
        trunk: nn.Sequential = face_network.trunk(weights, last_stage)
    else:
        trunk = _resnet(weights, last_stage, shape[0])
    names = [name for name, _ in trunk.named_children()]
    check_option("module__frozen", frozen, (None, *(n for n in names if n in built_in.stages)))
    cut = 0 if frozen is None else names.index(frozen) + 1
    return trunk[:cut].requires_grad_(False), trunk[cut:]
