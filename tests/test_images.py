"""Images as users bring them."""

import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, PngImagePlugin
from skimage.data import astronaut

from kinlearn._faces.decoding import attempt
from kinlearn._faces.images import read_image
from kinlearn.features import HOG, LBP
from kinlearn.preprocessing import FaceCropper

from .helpers import needs_torch, photo_of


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


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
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


def test_a_scan_above_pillows_limit_is_read_and_the_limit_is_left_alone(face, monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(face[:40]).save("scan.tif", compression="tiff_lzw")
    Image.fromarray(face[:40]).save("scan.png")
    Image.fromarray(np.rot90(face[:40])).save("turned.tif", compression="tiff_lzw", exif=exif)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for name in ("scan.tif", "scan.png", "turned.tif"):
        assert_array_equal(read_image(name), face[:40])
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "WEBP", "JPEG"])
def test_a_phones_formats_are_read_upright_whatever_their_name(kind, face):
    from pillow_heif import register_heif_opener

    register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(face)).save("photo.jfif", kind, quality=95, exif=exif.tobytes())
    assert np.abs(1.0 * face - read_image("photo.jfif")).mean() < 4


def test_threads_restore_pillows_limit_even_after_errors(face, monkeypatch):
    Image.fromarray(face).save("scan.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with ThreadPoolExecutor(4) as pool:
        read = list(pool.map(partial(attempt, read_image), ["scan.png", b"junk"] * 200))
    assert [isinstance(image, str) for image in read] == [False, True] * 200
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_pixels_is_refused(progressive, face):
    Image.fromarray(face).save(file := io.BytesIO(), "JPEG", progressive=progressive)
    with pytest.raises(ValueError, match="truncated"):
        read_image(file.getvalue()[:-40])


@pytest.mark.parametrize("form", ["8 bits", "16 bits", "thumbnail first", "thumbnail last", "DNG"])
def test_a_tiff_is_read_as_its_picture(form, face):
    grey = face[..., 1]
    with tifffile.TiffWriter("scan.tif") as file:
        if form.endswith("bits"):
            levels = grey if form == "8 bits" else grey.astype(np.uint16) * 257
            file.write(~levels, photometric="miniswhite")
        else:
            if form != "thumbnail last":
                file.write(grey[::4, ::4], subfiletype=1, subifds=int(form == "DNG"))
            file.write(grey)
            if form == "thumbnail last":
                file.write(grey[::4, ::4], subfiletype=1)
    assert_array_equal(np.asarray(read_image("scan.tif"))[..., 0], grey)


def test_pages_and_pdfs_are_called_what_they_are(face):
    image = Image.fromarray(face)
    image.save("pages.tif", save_all=True, append_images=[image])
    image.save("scan.jpg", "PDF")
    for name, said in (("pages.tif", "has 2 pages"), ("scan.jpg", "is a PDF")):
        with pytest.raises(ValueError, match=said):
            read_image(name)


@pytest.mark.parametrize("photo", [astronaut()[..., 1], astronaut()[20:230, 130:320]])
def test_a_negative_is_called_one(photo):
    cropper = FaceCropper(refuse_poor=True)
    assert cropper.transform([photo]).shape == (1, 64, 64, 3)
    with pytest.raises(ValueError, match="photographic negative"):
        cropper.transform([~photo])


def test_asking_for_a_table_is_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="set_output has no effect"):
        HOG().set_output(transform="pandas")


def test_odd_metadata_does_no_harm(face):
    tags = struct.pack("<HHIHH", 274, 3, 1, 6, 0) + struct.pack("<HHI4s", 282, 2, 3, b"72\0\0")
    mistyped = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    Image.fromarray(np.rot90(face)).save("mistyped.png", exif=mistyped)
    Image.fromarray(face).save("garbled.png", exif=b"Exif\0\0nonsense")
    history = PngImagePlugin.PngInfo()
    history.add_itxt("XML:com.adobe.xmp", "<li/>" * 10**6, zip=True)
    Image.fromarray(face).save("edited.png", pnginfo=history)
    for name in ("mistyped.png", "garbled.png", "edited.png"):
        assert_array_equal(read_image(name), face, err_msg=name)


def test_open_files_are_faces_and_stay_usable(face):
    Image.fromarray(face).save("a.png")
    upload = io.BytesIO(Path("a.png").read_bytes())
    upload.read(10)
    with open("a.png", "rb") as file:
        for X in ([[upload, file]], np.array([[upload, file]]), [[upload.getvalue(), "a.png"]]):
            assert_array_equal(np.asarray(HOG().transform(X))[0], HOG().transform([face, face]))
    assert upload.tell() == 10


@needs_torch
def test_tensors_are_faces(faces):
    import torch

    images = faces.X.faces[:4]
    tensors = [torch.tensor(f / 255, requires_grad=True).permute(2, 0, 1) for f in images]
    assert_array_equal(HOG().transform(tensors), HOG().transform(images))
    assert_array_equal(HOG().transform([tensors[:2], tensors[2:]]).faces, HOG().transform(images))


def test_two_lists_of_faces_get_the_remedy(faces):
    for X in ((faces.X.faces[:5], faces.X.faces[5:10]), (["a.jpg"] * 4, ["b.jpg"] * 4)):
        with pytest.raises(ValueError, match=r"zip\(parents, children\)"):
            HOG().transform(X)
