"""DSMM on SFace, on transformers, and on images of other sizes."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

import kinlearn
from kinlearn import DSMMClassifier
from kinlearn._classifiers.dsmm import face_network, precision
from kinlearn._classifiers.dsmm.kernels import FastKernels
from kinlearn._networks import pretrained
from kinlearn.datasets import make_kin_faces
from kinlearn.features import DeepFeatures
from kinlearn.preprocessing import FaceCropper, add_cropper


class Transformer(nn.Module):
    """Like a model of the library transformers, it states its size and returns a dict."""

    image_size = 48

    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 16, 16, 16)
        self.places = nn.Parameter(torch.zeros(1 + 9, 16))
        self.block = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, images):
        tokens = nn.functional.pad(self.patches(images).flatten(2).mT, (0, 0, 1, 0))
        return {"last_hidden_state": self.block(tokens + self.places)}


def test_a_transformer_is_mined_at_its_own_size(faces):
    torch.manual_seed(0)
    net = DSMMClassifier(module__backbone=Transformer(), max_epochs=3).fit(faces.X, faces.y)
    assert net.input_shape_ == (3, 48, 48)
    assert net.miner_.output.weight.abs().max() > 0
    assert net.history[-1, "train_loss"] < net.history[0, "train_loss"]
    kinlearn.save(net, "net.kin")
    loaded = kinlearn.load("net.kin", modules=Transformer())
    assert_array_equal(loaded.decision_function(faces.X), net.decision_function(faces.X))


def test_image_size_sets_the_input_and_the_croppers_framing(faces):
    net = DSMMClassifier(
        module__weights=None, module__last_stage="stem", image_size=32, augment=False, max_epochs=1
    )
    assert add_cropper(net)[0].size == 32
    assert not net.outside_weights
    net.fit(faces.X, faces.y)
    sizes = []
    net.module_.backbone.register_forward_pre_hook(lambda _, x: sizes.append(x[0].shape[1:]))
    net.predict(faces.X[:2])
    assert sizes == [(3, 32, 32)]
    sface = DSMMClassifier(module__backbone="sface")
    assert sface.input_framing == DeepFeatures("sface").input_framing
    assert sface.outside_weights


def test_sface_in_torch_equals_sface_on_onnx_runtime(faces):
    crops = FaceCropper(112, framing="arcface").transform(faces.X[:2]).faces
    expected = DeepFeatures("sface", mirror=False, channels=None).transform(crops)
    with torch.no_grad():
        maps = face_network.trunk("pretrained", "conv_14")(pretrained.as_input(crops, "cpu"))
    assert expected.std() > 0.1
    assert_allclose(maps.flatten(1), expected, atol=1e-3)


@pytest.mark.parametrize("params", [{}, {"weighting": "meta", "criterion": "contrastive"}])
def test_sface_trains_its_last_blocks_and_is_saved_whole(params, monkeypatch):
    data = make_kin_faces(8, random_state=0)
    net = DSMMClassifier(module__backbone="sface", max_epochs=1, train_split=0.25, **params)
    net.set_params(negative_ratio=2).fit(data.X, data.y)
    start = face_network.trunk("pretrained", "conv_14").state_dict()
    now = net.module_.frozen.state_dict() | net.module_.backbone.state_dict()
    moved = {name.split(".")[0] for name in start if not torch.equal(now[name].cpu(), start[name])}
    assert moved == {"conv_12", "conv_13", "conv_14"}

    X = data.X[[0, 8]]
    scores = net.decision_function(X)
    assert np.ptp(scores) > 0
    kinlearn.save(net, "net.kin")
    monkeypatch.setattr(face_network, "pinned_network", None)
    assert_array_equal(kinlearn.load("net.kin").decision_function(X), scores)


def test_what_the_cpu_computes_in_does_not_lower_another_devices_precision(monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda: True)
    found = {}
    for device in ("cpu", "meta"):
        stages = precision.Stages(nn.Conv2d(3, 4, 3)).to(device)
        with precision.reduced_precision(stages), FastKernels():
            found[device] = stages(torch.zeros(2, 3, 8, 8, device=device)).dtype
    assert found == {"cpu": torch.bfloat16, "meta": torch.float32}
