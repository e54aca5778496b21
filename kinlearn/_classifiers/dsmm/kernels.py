"""Faster forms of the convolutions and batch norms in a training step.

The miner differentiates a gradient in the pairs' weights alone. Torch's second derivatives of
these layers also work out the terms for their inputs and parameters, which are most of the cost.
The layers here leave those terms out, so they are used inside the training step only.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_ATEN = torch.ops.aten
# On a CPU, a convolution whose output has no longer a side is faster as one matrix product.
_SMALL_MAP = 2


class _Convolution(NamedTuple):
    """``pull`` takes the output's gradient to the inputs, and ``push`` is its transpose."""

    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int

    def run(self, x: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
        """Return the output, and then what the derivatives need."""
        return functional.conv2d(x, weight, None, *self), x, weight

    def pull(self, gradient: Tensor, wanted: Sequence[bool], *saved: Tensor) -> tuple[Tensor, ...]:
        geometry = self.stride, self.padding, self.dilation, False, (0, 0), self.groups
        if gradient.dtype == torch.bfloat16 and min(self.groups, *self.stride) > 1:
            # This one kernel is 25 times as slow in bfloat16.
            found = self.pull(gradient.float(), wanted, *(tensor.float() for tensor in saved))
            return tuple(part if part is None else part.bfloat16() for part in found)
        return _ATEN.convolution_backward(gradient, *saved, None, *geometry, (*wanted, False))[:2]

    def push(self, tangents: Sequence[Tensor | None], x: Tensor, weight: Tensor) -> Tensor:
        products = (tangents[0], weight), (x, tangents[1])
        terms = [self.run(a, b)[0] for a, b in products if a is not None and b is not None]
        return sum(terms[1:], terms[0])


class _BatchNorm(NamedTuple):
    """A batch norm in training mode, with the methods of ``_Convolution``."""

    running_mean: Tensor | None
    running_var: Tensor | None
    momentum: float
    eps: float

    def run(self, x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
        output, mean, inverse_std = torch.native_batch_norm(
            x, weight, bias, self.running_mean, self.running_var, True, self.momentum, self.eps
        )
        return output, x, weight, mean, inverse_std

    def pull(self, gradient: Tensor, wanted: Sequence[bool], *saved: Tensor) -> tuple[Tensor, ...]:
        x, weight, *statistics = saved
        return _ATEN.native_batch_norm_backward(
            gradient, x, weight, None, None, *statistics, True, self.eps, wanted
        )

    def push(self, tangents: Sequence[Tensor | None], *saved: Tensor) -> Tensor:
        x, weight, mean, inverse_std = saved
        d_weight, d_bias = (torch.zeros_like(weight) if d is None else d for d in tangents[1:])
        change = functional.batch_norm(
            x, mean, inverse_std**-2 - self.eps, d_weight, d_bias, eps=self.eps
        )
        if tangents[0] is None:
            return change
        # The Jacobian in x is symmetric, so the backward kernel also pushes forward.
        return change.add_(self.pull(tangents[0], (True, False, False), *saved)[0])


class _Layer(Function):
    """Runs a layer, with ``_Pullback`` as its derivative."""

    @staticmethod
    def forward(ctx: Any, layer: _Convolution | _BatchNorm, *inputs: Tensor) -> Tensor:
        output, *saved = layer.run(*inputs)
        ctx.layer = layer
        ctx.save_for_backward(*saved)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved = [tensor.detach() for tensor in ctx.saved_tensors]
        return None, *_Pullback.apply(gradient, ctx.layer, ctx.needs_input_grad[1:], saved)


class _Pullback(Function):
    """A layer's backward pass, as a linear function of its output's gradient."""

    @staticmethod
    def forward(
        ctx: Any,
        gradient: Tensor,
        layer: _Convolution | _BatchNorm,
        wanted: Sequence[bool],
        saved: Sequence[Tensor],
    ) -> tuple[Tensor, ...]:
        ctx.set_materialize_grads(False)
        ctx.layer = layer
        ctx.save_for_backward(*saved)
        return layer.pull(gradient, wanted, *saved)

    @staticmethod
    def backward(ctx: Any, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        return ctx.layer.push(tangents, *ctx.saved_tensors), None, None, None


def _as_product(layer: _Convolution, x: Tensor, weight: Tensor) -> Tensor:
    """Convolve by multiplying each patch of the map with the weights."""
    n_cells = x.shape[2] * x.shape[3]
    one_hot = torch.eye(n_cells, dtype=x.dtype).view(n_cells, 1, *x.shape[2:])
    n_taps = weight.shape[2] * weight.shape[3]
    taps = torch.eye(n_taps, dtype=x.dtype).view(n_taps, 1, *weight.shape[2:])
    selection = layer.run(one_hot, taps)[0].permute(2, 3, 1, 0)  # Row, column, tap, input cell.
    patches = torch.bmm(selection.flatten(0, 2).expand(len(x), -1, -1), x.flatten(2).mT)
    patches = patches.view(len(x), *selection.shape[:2], -1)
    return functional.linear(patches, weight.movedim(1, 3).flatten(1)).movedim(3, 1)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, layer: _Convolution) -> Tensor:
    if torch.is_autocast_enabled("cpu") and x.dtype != torch.float64:
        x, weight = x.bfloat16(), weight.bfloat16()
    if x.is_cpu and layer.groups == 1 and max(x.shape[2:]) <= _SMALL_MAP * layer.stride[0]:
        output = _as_product(layer, x, weight)
    else:
        output = _Layer.apply(layer, x, weight)
    return output if bias is None else output + bias[:, None, None].to(output.dtype)


class FastKernels(TorchFunctionMode):
    """While this is entered, the thread's ``Conv2d`` and batch norm layers take these forms."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.conv2d and len(args) == 7 and args[1].requires_grad:
            x, weight, bias, *geometry = args
            if x.ndim == 4 and all(isinstance(part, tuple) for part in geometry[:3]):
                return _convolve(x, weight, bias, _Convolution(*geometry))
        if func is functional.batch_norm and kwargs["training"] and args[0].ndim == 4:
            x, mean, variance = args
            if kwargs["weight"] is not None and kwargs["bias"] is not None:
                layer = _BatchNorm(mean, variance, kwargs["momentum"], kwargs["eps"])
                return _Layer.apply(layer, x, kwargs["weight"], kwargs["bias"])
        return func(*args, **kwargs)
