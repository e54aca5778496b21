import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.torch import save_file
from threadpoolctl import threadpool_info, threadpool_limits
from torch import nn

import kinlearn
from kinlearn._faces.cache import cache
from kinlearn._networks import pretrained as networks
from kinlearn.features import DeepFeatures

MEAN, SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def test_pooling_follows_its_definition(faces):
    images = faces.X.faces[:3]
    pixels = ((images / 255 - MEAN) / SPREAD).transpose(0, 3, 1, 2)
    plain = {"network": nn.Identity(), "sqrt": False, "mirror": False}
    cells = pixels.reshape(3, 3, 2, 32, 2, 32).mean(axis=(3, 5))
    assert_allclose(
        DeepFeatures(grid=2, **plain).transform(images), cells.reshape(3, -1), atol=1e-5
    )
    rooted = np.sign(cells) * np.sqrt(np.abs(cells)) * np.exp(-0.5)
    ours = DeepFeatures(nn.Identity(), grid=2, focus=1).transform(images)
    assert_allclose(ours, (rooted + rooted[..., ::-1]).reshape(3, -1) / 2, atol=1e-4)
    covariance = np.cov(pixels[0].reshape(3, -1), bias=True)[np.triu_indices(3)]
    ours = DeepFeatures(pooling="covariance", **plain).transform(images)
    assert_allclose(ours[0], covariance, atol=1e-5)


def test_a_users_module_is_tapped_by_stage_and_never_stale(faces):
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Conv2d(4, 5, 3))
    step = DeepFeatures(module, ["0", "2"], grid=1)
    before = step.transform(faces.X.faces)
    assert before.shape == (160, 9)
    assert module.training
    assert not module[1].running_mean.any()
    with torch.no_grad():
        module[2].weight *= 2
    after = step.set_params(n_jobs=2).transform(faces.X.faces)
    assert_allclose(after[:, :4], before[:, :4], atol=1e-6)
    assert not np.allclose(after[:, 4:], before[:, 4:])
    with pytest.raises(ValueError, match="stage of your module"):
        DeepFeatures(module, "head").transform(faces.X)


def test_a_saved_step_needs_its_weights_file_no_more(faces, tmp_path):
    file = tmp_path / "weights.safetensors"
    save_file(networks.build("resnet18", "layer1", None).state_dict(), file)
    step = DeepFeatures(weights=file).fit(faces.X)
    expected = step.transform(faces.X.faces[:4])
    kinlearn.save(step, "step.kin")
    with pytest.raises(ValueError, match=r"layer2\.0\.conv1\.weight is missing"):
        DeepFeatures(stages="layer2", weights=file).fit(faces.X)
    file.unlink()
    cache.clear()
    assert_array_equal(kinlearn.load("step.kin").transform(faces.X.faces[:4]), expected)


@pytest.mark.parametrize(("network", "size"), [("resnet18", 64), ("dinov2-small", 56)])
def test_pretrained_features_know_a_face_again_after_a_shift(network, size, faces, pretrained):
    images = faces.X.faces[:40:2]
    step = DeepFeatures(network, size=size, grid=2)
    plain, shifted = step.transform(images), step.transform(np.roll(images, 1, axis=1))
    nearest = np.linalg.norm(plain[:, None] - shifted, axis=2).argmin(axis=1)
    assert (nearest == np.arange(20)).mean() >= 0.9


def test_resnet_features_are_those_of_the_plain_network(faces):
    network = networks.build("resnet18", "layer2", None)
    network(
        networks.as_input(faces.X.faces[:8].copy(), "cpu")
    )  # Moves the batch norms' statistics.
    save_file(network.state_dict(), "weights.safetensors")
    settings = {"stages": ("stem", "layer1", "layer2"), "sqrt": False}
    ours = DeepFeatures(weights="weights.safetensors", **settings).transform(faces.X.faces[:4])
    assert_allclose(ours, DeepFeatures(network, **settings).transform(faces.X.faces[:4]), atol=1e-4)


@torch.no_grad()
def test_dinov2_gives_a_face_the_same_tokens_in_a_large_batch(faces):
    network = networks.build("dinov2-small", "block1", None)
    images = networks.as_input(faces.X.faces[:40].copy(), "cpu")
    assert_allclose(network(images)[-2:], network(images[-2:]), atol=1e-4)


def test_workers_share_torchs_threads(faces):
    seen, before = set(), torch.get_num_threads()
    module = nn.Identity()
    module.register_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
    torch.set_num_threads(4)
    try:
        DeepFeatures(module, n_jobs=2).transform(faces.X.faces)
        assert (seen, torch.get_num_threads()) == ({2}, 4)
    finally:
        torch.set_num_threads(before)


def test_blas_leaves_the_cores_to_torch(faces):
    seen = set()

    class Watcher(torch.nn.Module):
        def forward(self, x):
            seen.update(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
            return x

    with threadpool_limits(2, "blas"):
        DeepFeatures(Watcher()).transform(faces.X.faces[:2])
    assert seen == {1}
