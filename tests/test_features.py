import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import color, data, feature
from sklearn.utils import Bunch
from threadpoolctl import threadpool_info, threadpool_limits

from kinlearn._faces import crops
from kinlearn._faces.cache import cache
from kinlearn._faces.images import to_grey
from kinlearn.exceptions import UnusableFacesError
from kinlearn.features import HOG, LBP, ColorHistogram, ColorStatistics

from .helpers import write_faces

PLAIN = {"smoothing": 0, "focus": 0, "mirror": False}
GREY = np.stack([data.camera()[i : i + 64, 200:264] for i in (60, 120, 400)])


def test_lbp_counts_the_patterns_of_scikit_image():
    noise = np.random.default_rng(0).integers(256, size=(2, 64, 64), dtype=np.uint8)
    for image, ties in [(noise[0], 2), (noise[1], 2), *((grey, 8) for grey in GREY)]:
        codes = feature.local_binary_pattern(image, 8, 1, "nri_uniform").astype(int)
        cells = codes.reshape(8, 8, 8, 8).transpose(0, 2, 1, 3).reshape(64, 64)
        expected = np.concatenate([np.bincount(cell, minlength=59) for cell in cells])
        counts = 64 * LBP(sqrt=False, **PLAIN).transform([image])[0]
        # scikit-image decides an exact tie between interpolated pixels by its rounding error.
        assert np.abs(counts - expected).sum() <= 2 * ties


def test_hog_equals_scikit_image():
    expected = [
        np.hstack([feature.hog(g.astype(float), 9, (c, c), (1, 1), "L2") for c in (4, 8)])
        for g in GREY
    ]
    assert_allclose(HOG(signed=False, norm="l2", **PLAIN).transform(GREY), expected, atol=1e-3)


def test_signed_hog_equals_a_plain_loop():
    grey = GREY[1] / 255
    expected = np.zeros((16, 16, 9))
    for r, c in np.ndindex(64, 64):
        down = grey[r + 1, c] - grey[r - 1, c] if 0 < r < 63 else 0
        right = grey[r, c + 1] - grey[r, c - 1] if 0 < c < 63 else 0
        angle = np.degrees(np.arctan2(down, right)) % 360
        expected[r // 4, c // 4, int(angle // 40)] += np.hypot(down, right) / 16
    ours = HOG(**PLAIN).transform(GREY[1:2])[0]
    assert_allclose(ours[:2304], np.sqrt(expected).ravel(), atol=1e-6)


@pytest.mark.parametrize("descriptor", [LBP, HOG])
def test_mirror_averages_both_views(descriptor):
    plain = descriptor(mirror=False).transform
    assert_allclose(descriptor().transform(GREY), (plain(GREY) + plain(GREY[:, :, ::-1])) / 2, 1e-5)


def test_smoothing_and_focus_act_on_the_grid_of_cells():
    cells = LBP(sqrt=False, **PLAIN).transform(GREY).reshape(3, 8, 8, 59)
    y, x = (np.indices((8, 8)) - 3.5) / 4
    expected = np.sqrt(gaussian_filter(cells, (0, 1, 1, 0))) * np.exp(-2 * (x**2 + y**2))[..., None]
    ours = LBP(smoothing=1, focus=2, mirror=False).transform(GREY)
    assert_allclose(ours, expected.reshape(3, -1), atol=1e-6)


def test_colour_statistics_are_those_of_lab(faces):
    lab = color.rgb2lab(faces.X.faces[0]).reshape(-1, 3)
    ours = ColorStatistics().transform(faces.X.faces[0])[0]
    assert_allclose(ours, np.hstack([lab.mean(axis=0), lab.std(axis=0)]), atol=1)


def test_colour_histogram_counts_every_pixel_wherever_it_lies(faces):
    face = faces.X.faces[0]
    ours, turned, other = ColorHistogram().transform([face, np.rot90(face), faces.X.faces[2]])
    assert ours @ ours == pytest.approx(1)
    assert_array_equal(ours, turned)
    assert ours @ other < 0.9


@pytest.mark.parametrize("descriptor", [LBP, HOG])
def test_workers_and_pairing_change_nothing(descriptor, faces):
    single = descriptor().transform(faces.X.faces)
    cache.clear()
    paired = descriptor(n_jobs=2).transform(np.asarray(faces.X))
    assert_array_equal(np.asarray(paired), single[faces.X.index])


def test_the_cache_never_goes_stale(faces):
    face = faces.X.faces[0].copy()
    Image.fromarray(face).save("a.bmp")
    first = LBP().transform([face, "a.bmp"])
    expected = first[0].copy()
    first[:] = 0
    assert_array_equal(LBP().transform(face)[0], expected)
    face[:32] = 0
    Image.fromarray(face).save("a.bmp")
    from_array, from_file = LBP().transform([face, "a.bmp"])
    assert_array_equal(from_array, from_file)
    assert not np.allclose(from_array, expected)
    assert not np.allclose(LBP(sqrt=False).transform(face), from_array)


def test_a_file_rewritten_during_the_work_leaves_nothing_stale(faces, monkeypatch):
    old, new = (Image.fromarray(face) for face in faces.X.faces[:2])
    old.save("a.png")
    with monkeypatch.context() as patch:
        patch.setattr(crops, "read_image", lambda path: new.save(path) or new)
        LBP().transform("a.png")
    old.save("a.png")
    assert_array_equal(LBP().transform("a.png"), LBP().transform(faces.X.faces[0]))


def test_workers_read_relative_paths_from_the_callers_folder(faces, tmp_path, monkeypatch):
    for start in (0, 70):
        folder, images = tmp_path / str(start), faces.X.faces[start : start + 70]
        names = write_faces(Bunch(X=Bunch(faces=images)), folder)
        monkeypatch.chdir(folder)
        with parallel_config("loky"):
            assert_array_equal(HOG(n_jobs=2).transform(names), HOG().transform(images))


def test_features_that_cannot_fit_are_refused(faces, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: Bunch(total=2**20))
    with pytest.raises(ValueError, match=r"3,776 numbers for each of 160 faces.*in parts"):
        LBP().transform(faces.X)


def test_the_cache_is_bounded(faces, monkeypatch):
    expected = LBP().transform(faces.X.faces)
    cache.clear()
    monkeypatch.setenv("KINLEARN_CACHE_MB", "1")
    assert_array_equal(LBP().transform(faces.X.faces), expected)
    assert 0 < cache.n_bytes <= 2**20 < expected.nbytes


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_calls_on_a_small_cache_gives_the_same_rows(seed, faces, monkeypatch):
    rng, images = np.random.default_rng(seed), faces.X.faces
    expected = HOG().transform(images)
    cache.clear()
    monkeypatch.setenv("KINLEARN_CACHE_MB", "1")
    for _ in range(12):
        rows = rng.integers(len(images), size=rng.integers(1, 150))
        assert_array_equal(
            HOG(n_jobs=int(rng.integers(1, 3))).transform(images[rows]), expected[rows]
        )
        assert cache.n_bytes <= 2**20


def test_changing_a_result_does_not_change_the_next_one(faces):
    cache.clear()
    first = HOG().transform(faces.X.faces)
    expected = first.copy()
    first[::2, -1] += 1
    assert_array_equal(HOG().transform(faces.X.faces), expected)


def test_a_face_that_is_listed_many_times_is_described_once(faces, monkeypatch):
    rows, described, describe = [0, 1, 0, 2, 1, 0], [], HOG._describe
    expected = HOG().transform(faces.X.faces[:3])[rows]
    monkeypatch.setattr(HOG, "_describe", lambda s, x: described.extend(x) or describe(s, x))
    cache.clear()
    assert_array_equal(HOG().transform(faces.X.faces[rows]), expected)
    assert len(described) == 3
    with pytest.raises(UnusableFacesError) as error:
        HOG().transform([b"no image", faces.X.faces[0], b"no image"])
    assert list(error.value.problems) == [0, 2]


def test_grey_is_pillows_for_every_colour():
    colours = np.indices((256, 256, 256), dtype=np.uint8).reshape(3, 4096, 4096).transpose(1, 2, 0)
    assert_array_equal(to_grey(colours[None])[0], Image.fromarray(colours).convert("L"))


@pytest.mark.parametrize("descriptor", [LBP, HOG, ColorHistogram])
def test_the_layout_in_memory_changes_nothing(descriptor, faces):
    flipped = np.asfortranarray(faces.X.faces[:3])[:, :, ::-1]
    flipped.flags.writeable = False
    ours = descriptor().transform(flipped)
    cache.clear()
    assert_array_equal(ours, descriptor().transform(flipped.copy()))


def test_workers_have_the_cores_to_themselves_and_give_them_back(faces, monkeypatch):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, describe = set(), HOG._describe
    monkeypatch.setattr(
        HOG, "_describe", lambda s, x: seen.update(blas_threads()) or describe(s, x)
    )
    cache.clear()
    with threadpool_limits(2, "blas"):
        before = blas_threads()  # A solver's own BLAS may be built for one thread.
        HOG(n_jobs=2).transform(faces.X)
        assert (seen, blas_threads(), max(before)) == ({1}, before, 2)
