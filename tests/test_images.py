"""Images as users bring them."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from kinlearn._faces.images import read_image
from kinlearn.features import HOG, LBP

from .helpers import photo_of


@pytest.fixture
def face(faces):
    face = faces.X.faces[0].copy()
    face[:16] = 77  # A flat area, which rounding errors would turn into noise.
    return face


@pytest.mark.parametrize("descriptor", [LBP(), HOG()])
def test_every_form_of_a_face_gives_the_same_features(descriptor, face):
    name = "가족 élève 1.PNG"
    Image.fromarray(face).save(name)
    forms = [
        *(name, Path(name), Image.fromarray(face), face / 255, np.float32(face / 255)),
        *(face.tolist(), face.transpose(2, 0, 1), face.astype(np.uint16) * 257),
        np.dstack([face, np.full((64, 64), 255, np.uint8)]),
    ]
    expected = descriptor.transform(face)
    assert_array_equal(descriptor.transform(forms), expected.repeat(len(forms), axis=0))
    for form in forms:
        assert_array_equal(descriptor.transform([[form, face]]).faces[0], expected[0])


@pytest.mark.parametrize("change", [np.float64, lambda face: (face - 100.0) / 50])
def test_other_float_ranges_are_named(change, face):
    with pytest.raises(ValueError, match=r"range -?[\d.]+ to [\d.]+; pass floats in 0-1"):
        LBP().transform([change(face)])


def test_exif_rotation_is_applied(face):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(face)).save("turned.png", exif=exif)
    assert_array_equal(LBP().transform("turned.png"), LBP().transform(face))
    with Image.open("turned.png") as image:
        assert_array_equal(LBP().transform(image), LBP().transform(face))


def test_files_of_every_mode_look_as_in_a_viewer(face):
    image = Image.fromarray(face)
    grey = np.asarray(image.convert("L"))
    clear = image.convert("RGBA")
    clear.paste((0, 0, 0, 0), (0, 0, 64, 16))
    cases = {
        "grey.png": (image.convert("L"), grey[..., None]),
        "palette.png": (image.quantize(), np.asarray(image.quantize().convert("RGB"))),
        "clear.png": (clear, np.where(np.arange(64)[:, None, None] < 16, 255, face)),
        "cmyk.tif": (image.convert("CMYK"), face),
        "deep.png": (Image.fromarray(grey.astype(np.uint16) * 257), grey[..., None]),
        "deep.tif": (Image.fromarray(grey.astype(np.uint16) * 257), grey[..., None]),
    }
    for name, (saved, expected) in cases.items():
        saved.save(name)
        assert_array_equal(read_image(name), np.broadcast_to(expected, face.shape), err_msg=name)
    for size in [(40, 50), (200, 200), (600, 640)]:
        image.resize(size).save(f"{size}.png")
    features = HOG().transform(
        ["cmyk.tif", "grey.png", "palette.png", "(40, 50).png", "(200, 200).png", "(600, 640).png"]
    )
    assert np.corrcoef(features)[0].min() > 0.9


def test_bad_files_make_one_error_with_count_paths_and_rows(face):
    Image.fromarray(face).save("good.jpg")
    Path("empty.jpg").touch()
    Path("cut.jpg").write_bytes(Path("good.jpg").read_bytes()[:800])
    X = [["good.jpg", name] for name in ("good.jpg", "gone.jpg", "empty.jpg", "cut.jpg", "gone2")]
    pattern = r"4 of 5 images.*gone.jpg \(row 1\).*empty.jpg \(row 2\).*cut.jpg \(row 3\).*1 more"
    with pytest.raises(ValueError, match=pattern):
        LBP().transform(X)


@pytest.mark.parametrize("shape", [(3, 2, 4, 4), (3, 2, 64, 64, 5), (3, 2, 100), (3, 200)])
def test_odd_shapes_are_named(shape):
    with pytest.raises(ValueError, match=r"has the shape \(\d+,"):
        HOG().transform(np.zeros(shape, dtype=np.uint8))


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT")


def test_the_size_limit_lies_above_cameras_and_is_checked_from_the_header():
    limit = Image.MAX_IMAGE_PIXELS
    Path("huge.png").write_bytes(png_header(30_000, 30_000))
    Path("phone.png").write_bytes(png_header(16_320, 12_240))
    with pytest.raises(ValueError, match="limit of 500 megapixels"):
        LBP().transform("huge.png")
    with pytest.raises(ValueError, match="truncated"):
        LBP().transform("phone.png")
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("size", [(480, 360), (400, 400), (240, 240)])
def test_a_whole_photo_is_not_taken_for_a_crop(size, faces):
    with pytest.raises(ValueError, match="whole photo"):
        LBP().transform(photo_of(faces.X.faces[0], size=size, width=80))
