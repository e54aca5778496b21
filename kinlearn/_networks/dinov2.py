"""DINOv2's small vision transformer (Oquab et al., 2023)."""

import re
from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

STAGES = tuple(f"block{i}" for i in range(1, 13))
_WIDTH, _HEADS, _PATCH, _TRAINED_GRID = 384, 6, 14, 37
_FEWEST_TOKENS = 512


class _Embedding(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, 1, _WIDTH))
        self.position_embeddings = nn.Parameter(torch.zeros(1, 1 + _TRAINED_GRID**2, _WIDTH))
        self.projection = nn.Conv2d(3, _WIDTH, _PATCH, _PATCH)

    def forward(self, images: Tensor) -> Tensor:
        patches = self.projection(images)
        places = self.position_embeddings[:, 1:].mT.unflatten(2, (_TRAINED_GRID, _TRAINED_GRID))
        patches = patches + functional.interpolate(places, patches.shape[2:], mode="bicubic")
        token = (self.cls_token + self.position_embeddings[:, :1]).expand(len(images), -1, -1)
        return torch.cat([token, patches.flatten(2).mT], dim=1)


class _Linear(nn.Linear):
    """On a CPU it runs as a convolution, which oneDNN does far faster than MKL on AMD cores."""

    def forward(self, tokens: Tensor) -> Tensor:
        n, length, width = tokens.shape
        # For a few faces, repacking the weights costs more than it saves.
        has_onednn = tokens.is_cpu and torch.backends.mkldnn.is_available()
        if n * length < _FEWEST_TOKENS or not has_onednn:
            return super().forward(tokens)
        # Torch passes only batches of 16 or more to oneDNN, so the batch axis is the longer one.
        pixels = tokens.reshape(length, n, 1, width).permute(0, 3, 1, 2)
        mapped = functional.conv2d(pixels, self.weight[:, :, None, None], self.bias)
        return mapped.permute(0, 2, 3, 1).reshape(n, length, -1)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(_WIDTH, eps=1e-6) for _ in range(2))
        self.query, self.key, self.value, self.dense = (_Linear(_WIDTH, _WIDTH) for _ in range(4))
        self.fc1, self.fc2 = _Linear(_WIDTH, 4 * _WIDTH), _Linear(4 * _WIDTH, _WIDTH)
        self.layer_scale1, self.layer_scale2 = (nn.Parameter(torch.ones(_WIDTH)) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        query, key, value = (
            layer(normed).unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.layer_scale1 * self.dense(attended.transpose(1, 2).flatten(2))
        return tokens + self.layer_scale2 * self.fc2(functional.gelu(self.fc1(self.norm2(tokens))))


def dinov2_small(last_stage: str = "block12") -> nn.Sequential:
    """Return the transformer up to and including ``last_stage``."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(embeddings=_Embedding())
    layers.update((stage, _Block()) for stage in STAGES[: STAGES.index(last_stage) + 1])
    return nn.Sequential(layers)


def local_name(published: str) -> str:
    """Translate a parameter's name in the published checkpoint."""
    name = re.sub(r"encoder\.layer\.(\d+)", lambda match: f"block{int(match[1]) + 1}", published)
    return re.sub(r"(attention|output|mlp|patch_embeddings)\.|\.lambda1", "", name)
