"""ONNX face networks, against ONNX's own reference evaluator."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime import InferenceSession
from sklearn.base import clone

import kinlearn
from kinlearn._faces.cache import cache
from kinlearn._networks.files import pinned_network, pinned_path
from kinlearn._networks.graphs import parse, plain_model
from kinlearn.features import DeepFeatures

IMAGES = np.random.default_rng(0).integers(256, size=(3, 16, 16, 3), dtype=np.uint8)


def small_network(path, seed=0, steepest=2):
    """A convolution in quantised blocks, a PRelu and a dense layer, with a weight as an input."""
    rng = np.random.default_rng(seed)
    weights = {
        "codes": rng.integers(-100, 100, (8, 27), dtype=np.int8),
        "scales": rng.random((8, 3), np.float32) / 100,
        "zeros": rng.integers(-5, 5, (8, 3), dtype=np.int8),
        "shape": np.array([8, 3, 3, 3]),
        "slopes": np.linspace(-1, steepest, 8, dtype=np.float32).reshape(8, 1, 1),
        "dense": rng.normal(size=(8 * 7 * 7, 5)).astype(np.float32),
    }
    nodes = [
        helper.make_node("DequantizeLinear", ["codes", "scales", "zeros"], ["flat"], block_size=9),
        helper.make_node("Reshape", ["flat", "shape"], ["kernel"]),
        helper.make_node("Conv", ["image", "kernel"], ["conv"], strides=[2, 2]),
        helper.make_node("PRelu", ["conv", "slopes"], ["map"]),
        helper.make_node("Flatten", ["map"], ["row"]),
        helper.make_node("MatMul", ["row", "dense"], ["embedding"]),
    ]
    shapes = {"image": [1, 3, 16, 16], "slopes": [8, 1, 1], "embedding": [1, 5]}
    *inputs, output = (
        helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in shapes.items()
    )
    tensors = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "small", inputs, [output], tensors)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, path)
    return ReferenceEvaluator(model)


@pytest.mark.parametrize("stages", [None, "map", ("conv", "embedding")])
@pytest.mark.parametrize("steepest", [0.999, 1, 2])
def test_any_layer_of_a_users_graph_is_read(stages, steepest):
    reference = small_network("net.onnx", steepest=steepest)
    names = np.atleast_1d(stages or "embedding").tolist()
    inputs = (IMAGES.transpose(0, 3, 1, 2) / 127.5 - 1).astype(np.float32)
    expected = [
        np.hstack([a.ravel() for a in reference.run(names, {"image": x[None]})]) for x in inputs
    ]
    assert_allclose(
        DeepFeatures("net.onnx", stages, mirror=False).transform(IMAGES), expected, atol=1e-3
    )


def test_a_fitted_step_holds_its_graph_and_not_its_path():
    small_network("private name.onnx")
    step = DeepFeatures(Path("private name.onnx")).fit(IMAGES)
    expected = step.transform(IMAGES)
    kinlearn.save(step, "step.kin")
    assert b"private name" not in Path("step.kin").read_bytes()
    small_network("private name.onnx", seed=1)
    assert not np.allclose(clone(step).transform(IMAGES), expected)
    cache.clear()
    loaded = kinlearn.load("step.kin")
    for copy in (pickle.loads(pickle.dumps(step)), loaded, clone(loaded)):
        assert_array_equal(copy.transform(IMAGES), expected)


def test_wrong_files_and_layers_are_named():
    small_network("net.onnx")
    Path("text.onnx").write_text("not a network")
    for step, message in (
        (DeepFeatures("net.onnx", "kernel"), "no layer 'kernel'.*'conv', 'map'"),
        (DeepFeatures("text.onnx"), "not in ONNX format"),
        (DeepFeatures("resnet50"), "'sface'.* no file 'resnet50'"),
    ):
        with pytest.raises(ValueError, match=message):
            step.transform(IMAGES)


@pytest.fixture(scope="module")
def crop():
    return (
        np.random.default_rng(0)
        .integers(256, size=(1, 14, 14, 3), dtype=np.uint8)
        .repeat(8, 1)
        .repeat(8, 2)
    )


def test_sfaces_weights_are_expanded_as_onnx_defines():
    published, plain = parse(pinned_network("sface")), plain_model(pinned_network("sface"))
    node = next(n for n in published.graph.node if n.op_type == "DequantizeLinear")
    inputs = {
        t.name: numpy_helper.to_array(t)
        for t in published.graph.initializer
        if t.name in node.input
    }
    (ours,) = (t for t in plain.graph.initializer if t.name == node.output[0])
    assert_allclose(numpy_helper.to_array(ours), ReferenceEvaluator(node).run(None, inputs)[0])


def test_sface_is_unchanged_by_the_rewriting_by_name_or_by_path(crop):
    session = InferenceSession(plain_model(pinned_network("sface")).SerializeToString())
    (expected,) = session.run(None, {"data": crop.transpose(0, 3, 1, 2).astype(np.float32)})
    for step in (DeepFeatures("sface", "fc1"), DeepFeatures(pinned_path("sface"))):
        assert_allclose(step.set_params(mirror=False).transform(crop), expected, atol=1e-4)


def test_sfaces_last_map_is_mixed_down_channel_by_channel(crop):
    step = DeepFeatures("sface", channels=16).fit(crop)
    whole = DeepFeatures("sface", channels=None).transform(crop).reshape(1024, 49)
    assert_allclose(step.transform(crop).reshape(16, 49), step.mixtures_ @ whole, atol=1e-4)


@pytest.mark.parametrize(("version", "dtype"), [(3, "float32"), (8, "float16")])
def test_an_old_or_half_precision_network_computes_the_same(faces, version, dtype):
    slopes = onnx.numpy_helper.from_array(np.full((3, 1, 1), 0.25, dtype), "slopes")
    shapes = {"x": (1, 3, 64, 64), "slopes": (3, 1, 1), "y": (1, 3, 64, 64)}
    *inputs, y = (
        onnx.helper.make_tensor_value_info(k, slopes.data_type, v) for k, v in shapes.items()
    )
    node = onnx.helper.make_node("PRelu", ["x", "slopes"], ["y"])
    graph = onnx.helper.make_graph([node], "net", inputs, [y], [slopes])
    opsets = [onnx.helper.make_opsetid("", 8)]
    onnx.save(onnx.helper.make_model(graph, ir_version=version, opset_imports=opsets), "net.onnx")
    pixels = faces.X.faces[:2].transpose(0, 3, 1, 2).reshape(2, -1) / 127.5 - 1
    found = DeepFeatures("net.onnx", mirror=False).transform(faces.X.faces[:2])
    assert_allclose(found, np.maximum(pixels, pixels / 4), atol=1e-3)


def test_a_setting_that_an_onnx_network_ignores_is_pointed_out(faces):
    with pytest.warns(UserWarning, match="device='cuda' has no effect"):
        DeepFeatures("sface", device="cuda").transform(faces.X.faces[:1])
