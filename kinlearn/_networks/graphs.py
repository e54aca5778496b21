"""Rewriting published ONNX graphs so that ONNX Runtime runs them, and runs them fast."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from .._utils.typing import Array
from .files import TUNED, NetworkFile, Tuning

# Before this version of the format, every weight had to be listed as an input.
_WEIGHTS_APART_FROM_INPUTS = 4


def weights_of(model: onnx.ModelProto) -> dict[str, Array]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {field.name: helper.get_attribute_value(field) for field in node.attribute}


def _dequantized(node: onnx.NodeProto, values: Array, scale: Array, zero: Any = 0) -> Array:
    """Expand weights that were quantised in blocks along one axis."""
    settings = attributes_of(node)
    axis, block = settings.get("axis", 1), settings["block_size"]
    blocks = np.arange(values.shape[axis]) // block
    zero = np.broadcast_to(zero, scale.shape).astype(np.float32).take(blocks, axis)
    return (values - zero) * scale.take(blocks, axis)


def _needed(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> list[onnx.NodeProto]:
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            kept.append(node)
    return kept[::-1]


def _replace(field: Any, items: Sequence[Any]) -> None:
    del field[:]
    field.extend(items)


def parse(file: NetworkFile) -> onnx.ModelProto:
    """Return the graph as it is published, but with its weights no longer listed as inputs."""
    try:
        model = onnx.load_from_string(file.content)
    except DecodeError as error:
        raise ValueError("The network's file is damaged, or is not in ONNX format.") from error
    model.ir_version = max(model.ir_version, _WEIGHTS_APART_FROM_INPUTS)
    graph = model.graph
    if any(tensor.external_data for tensor in graph.initializer):
        raise ValueError("The network keeps its weights in other files. Export it as one file.")
    used = {name for node in graph.node for name in node.input}
    used -= {name for node in graph.node for name in node.output}
    used -= {tensor.name for tensor in graph.initializer}
    _replace(graph.input, [value for value in graph.input if value.name in used])
    if len(graph.input) != 1:
        raise ValueError(f"The network must take one image, but has {len(graph.input)} inputs.")
    return model


def _tuned_branch(
    nodes: list[onnx.NodeProto], weights: dict[str, Array], changes: Mapping[str, Array]
) -> list[onnx.NodeProto]:
    """Add the changed weights, and return a copy of each node that depends on one of them."""
    if unknown := sorted(changes.keys() - weights.keys()):
        raise ValueError(f"The network has no weights named {unknown[0]!r}.")
    weights |= {name + TUNED: weights[name] + change for name, change in changes.items()}
    changed, copies = set(changes), []
    for node in nodes:
        if changed.intersection(node.input):
            changed.update(node.output)
            copies.append(copy := deepcopy(node))
            copy.name += TUNED
            for names in (copy.input, copy.output):
                names[:] = [name + TUNED * (name in changed) for name in names]
    return copies


def plain_model(
    file: NetworkFile,
    outputs: Sequence[str] | None = None,
    tuning: Tuning | None = None,
    start: str | None = None,
) -> onnx.ModelProto:
    """Return the part of a network from ``start`` to ``outputs``, with its weights as floats."""
    model = parse(file)
    graph, weights = model.graph, weights_of(model)
    outputs = outputs or [value.name for value in graph.output]
    graph.input[0].name = start or graph.input[0].name
    nodes, later = [], [node for node in graph.node if start not in node.output]
    for node in _needed(later, [name.removesuffix(TUNED) for name in outputs]):
        known = [weights[name] for name in node.input if name in weights]
        is_constant = len(known) == len(node.input)
        if is_constant and node.op_type == "DequantizeLinear" and _is_in_blocks(node):
            weights[node.output[0]] = _dequantized(node, *known)
        elif is_constant and node.op_type == "Reshape" and known[1].all():
            weights[node.output[0]] = known[0].reshape(known[1])
        else:
            nodes.append(node)
    if tuning is not None:
        nodes = _needed(nodes + _tuned_branch(nodes, weights, tuning.changes), outputs)
    used = sorted({name for node in nodes for name in node.input} & weights.keys())
    _replace(graph.node, nodes)
    _replace(graph.initializer, [numpy_helper.from_array(weights[name], name) for name in used])
    _replace(graph.output, [helper.make_empty_tensor_value_info(name) for name in outputs])
    _replace(graph.value_info, [])
    return model


def with_input_shape(model: onnx.ModelProto, shape: Sequence[int | None]) -> onnx.ModelProto:
    """Set the shape of the input, in which None allows any length.

    Where all lengths are known, the runtime can let a layer overwrite its input.
    """
    value = model.graph.input[0]
    value.type.CopyFrom(helper.make_tensor_type_proto(value.type.tensor_type.elem_type, shape))
    return model


def _is_in_blocks(node: onnx.NodeProto) -> bool:
    return bool(attributes_of(node).get("block_size"))


def without_prelu(model: onnx.ModelProto) -> onnx.ModelProto:
    """Write each ``PRelu`` with convolutions of one pixel, a ``Relu`` and a sum.

    ONNX Runtime runs convolutions in a blocked memory layout, which it must leave and enter again
    around every PRelu. That takes twice as long as the network's arithmetic.
    """
    graph, nodes = model.graph, []
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        shape = tensors[node.input[1]].dims if _has_fixed_slopes(node, tensors) else []
        if list(shape[-2:]) == [1, 1] and len(shape) >= 3 and shape[-3] > 1:
            slopes = numpy_helper.to_array(tensors[node.input[1]]).ravel()
            nodes += _prelu_nodes(graph, node.input[0], slopes, node.output[0])
        else:
            nodes.append(node)
    _replace(graph.node, nodes)
    return model


def _prelu_nodes(graph: onnx.GraphProto, x: str, slopes: Array, y: str) -> list[onnx.NodeProto]:
    """Return the nodes of ``y = a * x + (1 - a) * Relu(x)``, where ``a`` are the slopes."""

    def constant(values: Array, name: str) -> str:
        graph.initializer.append(numpy_helper.from_array(values, f"{y}/{name}"))
        return f"{y}/{name}"

    def node(kind: str, inputs: list[str], name: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def scaled(source: str, factors: Array, name: str) -> str:
        kernel = constant(factors.reshape(-1, 1, 1, 1), f"{name}/kernel")
        return node("Conv", [source, kernel], f"{y}/{name}", group=len(factors))

    nodes: list[onnx.NodeProto] = []
    if slopes.max() < 1:
        # A positive factor can go before the Relu, where it merges with the layer's own weights.
        x = node("Mul", [x, constant((1 - slopes).reshape(-1, 1, 1), "factors")], f"{y}/input")
        bent, slopes = node("Relu", [x], f"{y}/relu"), slopes / (1 - slopes)
    else:
        bent = scaled(node("Relu", [x], f"{y}/relu"), 1 - slopes, "bent")
    node("Add", [scaled(x, slopes, "straight"), bent], y)
    return nodes


def _has_fixed_slopes(node: onnx.NodeProto, tensors: dict[str, Any]) -> bool:
    """The rewriting would lose digits in half precision, and has no kernels in double."""
    slopes = tensors.get(node.input[1]) if node.op_type == "PRelu" else None
    return slopes is not None and slopes.data_type == onnx.TensorProto.FLOAT
