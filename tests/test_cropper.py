"""From any photo to the right face."""

import io
import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage.data import astronaut, chelsea, coffee, rocket
from skimage.transform import SimilarityTransform
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from kinlearn import CosineClassifier, FusionClassifier, Pairs, make_verifier
from kinlearn._faces.framing import TEMPLATES, locate, warp
from kinlearn.features import HOG, DeepFeatures
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import FaceCropper, add_cropper

from .helpers import photo_of

WHOLE = Image.fromarray(astronaut())
BUST = WHOLE.crop((149, 35, 299, 215))
ASTRONAUT_EYES = np.array([203.5, 101, 247, 104])


@pytest.mark.parametrize(
    ("detector", "degrees"),
    [*product(["yunet", "cascade"], [0, 20, -25]), *product(["yunet"], [45, 90, 180, -90])],
)
def test_the_detector_finds_one_face_and_its_eyes(detector, degrees):
    (eyes,) = FaceCropper(detector=detector).find_eyes(Image.fromarray(astronaut()).rotate(degrees))
    x, y = ASTRONAUT_EYES.reshape(2, 2).T - 256
    turned = (x + 1j * y) * np.exp(-1j * np.radians(degrees))
    assert_allclose(eyes, np.column_stack([turned.real, turned.imag]).ravel() + 256, atol=8)


@pytest.mark.parametrize("eyes", [(100, 150, 160, 120), (300, 200, 500, 260), (10, 12, 40, 12)])
def test_given_eyes_land_where_kinfacew_has_them(eyes):
    y, x = np.indices((400, 600)) + 0.5
    radius = np.hypot(eyes[2] - eyes[0], eyes[3] - eyes[1]) / 8
    dots = [np.hypot(x - a, y - b) < radius for a, b in np.reshape(eyes, (2, 2))]
    Image.fromarray(255 * np.uint8(np.dstack([*dots, 0 * x]))).save("dots.png")
    crop = FaceCropper(eyes={"./dots.png": eyes}).transform("dots.png")[0]
    centres = [np.argwhere(crop[..., i] > 127).mean(axis=0) + 0.5 for i in (0, 1)]
    assert_allclose(centres, [[21, 18.25], [21, 45.75]], atol=0.6)


def test_the_cropper_names_photos_that_it_cannot_decide(faces):
    photo_of().save("wall.png")
    photo_of(*faces.X.faces[:2]).save("two.png")
    with pytest.raises(ValueError, match=r"wall.png .* no face.*two.png .* 2 faces of similar"):
        FaceCropper(keep_crops=True).transform([["wall.png", "two.png"]])
    with pytest.raises(ValueError, match=r"wall.png .* cannot have eyes"):
        FaceCropper(eyes={"wall.png": (900, 1, 950, 1)}).transform("wall.png")


def test_a_small_face_in_the_background_is_passed_over(faces):
    photo = photo_of(faces.X.faces[0], width=160)
    alone = FaceCropper().transform(photo)
    photo.paste(Image.fromarray(faces.X.faces[2]), (350, 200))
    assert len(FaceCropper().find_eyes(photo)) == 2
    assert_allclose(FaceCropper().transform(photo), alone, atol=20)


def test_crops_can_be_kept(faces):
    assert_array_equal(FaceCropper(keep_crops=True).transform(faces.X).faces, faces.X.faces)


def likeness(photo):
    """The cosine of a photo's face with the astronaut's, to a face recognition network."""
    crops = FaceCropper(framing="arcface").transform([WHOLE, photo])
    a, b = DeepFeatures("sface", "fc1").transform(crops)
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize(
    "photo",
    [
        WHOLE.crop((174, 62, 274, 180)),
        BUST.resize((400, 480)),
        *(WHOLE.rotate(degrees) for degrees in (90, 180, 270)),
    ],
    ids=["crop", "portrait", "left", "over", "right"],
)
def test_one_face_is_framed_alike_however_it_comes(photo):
    assert likeness(photo) > 0.9  # Two photos of one person give about 0.6.


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_photo_on_its_side_gives_the_upright_ones_crop(degrees):
    upright, turned = FaceCropper(framing="arcface").transform([WHOLE, WHOLE.rotate(degrees)])
    assert np.abs(upright - 1.0 * turned).mean() < 1  # Half a pixel's shift gives about 4.


def saved(image, **options):
    image.save(file := io.BytesIO(), **options)
    return file


def test_a_face_that_fills_a_large_jpeg_is_found():
    photo = WHOLE.crop((174, 62, 274, 180)).resize((3400, 4000))
    assert likeness(saved(photo, format="JPEG")) > 0.9


@pytest.mark.parametrize("side", [700, 1000, 1001, 2500])
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_face_is_cut_from_a_shrunk_view_as_from_all_pixels(side, kind):
    file = saved(WHOLE.resize((side, side)), format=kind, quality=95)
    eyes = ASTRONAUT_EYES * side / WHOLE.width
    quick, full = (FaceCropper(detector=d).crop(file, eyes) for d in ("yunet", "cascade"))
    quarter_pixel = (eyes[2] - eyes[0]) / 27.5 / 4
    shifted = FaceCropper(detector="cascade").crop(file, eyes + quarter_pixel)
    assert np.abs(quick - 1.0 * full).mean() < np.abs(shifted - 1.0 * full).mean()


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_tiny_face_in_a_large_jpeg_is_cut_from_its_full_resolution(orientation):
    photo, exif = Image.new("RGB", (6000, 4000), "olive"), Image.Exif()
    photo.paste(BUST.resize((50, 60)), (4100, 2500))
    exif[0x0112] = orientation
    stored = photo.rotate(90, expand=True) if orientation == 6 else photo
    file = saved(stored, format="JPEG", quality=95, exif=exif)
    (eyes,) = FaceCropper().find_eyes(file)
    assert_allclose(eyes, (ASTRONAUT_EYES - [149, 35] * 2) / 3 + [4100, 2500] * 2, atol=2)
    assert np.abs(FaceCropper().crop(file, eyes) - 1.0 * FaceCropper().crop(photo, eyes)).mean() < 4


@pytest.mark.parametrize("width", [60, 110])
def test_faces_on_the_seams_of_a_large_photos_tiles_are_each_found_once(width):
    photo, bust = Image.new("RGB", (3000, 2400), "olive"), BUST.resize((width, width * 6 // 5))
    corners = [(29 * i + 600, 150 * (i % 15)) for i in range(60)]
    for corner in corners:
        photo.paste(bust, corner)
    eyes = (ASTRONAUT_EYES - [149, 35] * 2) * width / 150 + np.tile(corners, 2)
    found = FaceCropper().find_eyes(photo)
    assert_allclose(found[found[:, 0].argsort()], eyes, atol=width / 20)


@pytest.mark.parametrize("detector", ["yunet", "cascade"])
def test_an_image_without_a_face_is_refused_unless_it_is_crop_for(detector):
    blanks = [Image.new("RGB", (side, side), "white") for side in (16, 64, 100, 700)]
    images = [*blanks, coffee()[::4, ::4], rocket()[::2, ::2], chelsea()[::4, ::4]]
    cropper, index = FaceCropper(detector=detector), [[i, i] for i in range(7)]
    with pytest.raises(ValueError, match=r"7 of 7 images .* shows no face"):
        cropper.transform(Pairs(images, index))
    assert (cropper.transform(Pairs(images, index, cropped=True)).faces[:4] == 255).all()


def test_a_cup_is_no_face_at_any_size():
    cup = Image.fromarray(coffee())
    sizes = [(3 * scale, 2 * scale) for scale in range(50, 220, 8)]
    assert [size for size in sizes if len(FaceCropper().find_eyes(cup.resize(size)))] == []


def test_faces_are_numbered_from_the_left(faces):
    photo = photo_of(*faces.X.faces[:2])
    photo.paste(BUST, (320, 60))
    photo.save("group.png")
    assert likeness("group.png#3") > 0.95 > 0.5 > likeness("group.png#1")
    with pytest.raises(ValueError, match=r"shows 3 face.* no face #4"):
        FaceCropper().transform("group.png#4")
    WHOLE.save("group.png#1", "PNG")
    assert likeness("group.png#1") > 0.99


def test_the_fit_to_a_template_is_scikit_images():
    rng = np.random.default_rng(0)
    landmarks = (90 + 30j) * TEMPLATES["arcface"] + rng.normal(40, 3, 10).view(complex)
    points = (z.view(float).reshape(-1, 2) for z in (TEMPLATES["arcface"], landmarks))
    if hasattr(SimilarityTransform, "from_estimate"):
        fitted = SimilarityTransform.from_estimate(*points)
    else:
        (fitted := SimilarityTransform()).estimate(*points)
    centre, left, right = fitted([[0.5, 0.5], [0, 0], [1, 0]]) @ [1, 1j]
    assert_allclose(locate(landmarks, "arcface"), [centre, right - left])


def test_a_cut_past_the_photos_edge_repeats_the_outermost_pixels():
    square = BUST.crop((0, 0, 50, 50))
    expected = np.pad(np.asarray(square), [(7, 7), (7, 7), (0, 0)], mode="edge")
    assert_array_equal(warp(square, 25 + 25j, 1, 64), expected)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([HOG()], (64, "kinfacew")),
        ([HOG(), DeepFeatures(size=224)], (224, "kinfacew")),
        ([HOG(), DeepFeatures("sface")], (112, "arcface")),
    ],
)
def test_a_model_gets_the_cropper_that_its_steps_need(steps, expected):
    members = [(str(i), make_pipeline(s, CosineClassifier())) for i, s in enumerate(steps)]
    model = add_cropper(GridSearchCV(FusionClassifier(members), {}))
    assert (model[0].size, model[0].framing) == expected
    assert add_cropper(model) is model


def test_large_crops_pass_from_the_cropper_to_the_next_step():
    crops = FaceCropper(400, framing="arcface").transform([[WHOLE, BUST]])
    assert HOG().transform(crops).shape == (1, 2, 2880)


def test_a_cropper_works_in_a_parallel_search_and_pickles(faces):
    model = add_cropper(make_verifier("ssml-hog"))
    grid = {"facecropper__framing": ["kinfacew", "arcface"]}
    search = GridSearchCV(model, grid, cv=KinshipKFold(2), n_jobs=2).fit(faces.X, faces.y)
    assert search.best_score_ > 0.55
    copy = pickle.loads(pickle.dumps(search))
    assert_array_equal(copy.predict_proba(faces.X), search.predict_proba(faces.X))
