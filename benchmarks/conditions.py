"""Poor conditions to test faces in. Those marked with a star are of kinds that no training uses."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy.ndimage import uniform_filter1d


def _small(side):
    def shrink(image):
        return image.resize((side, side), Image.Resampling.BOX).resize(image.size)

    return shrink


def _grainy(image):
    pixels = np.asarray(image)
    noise = np.random.default_rng(int(pixels.sum())).normal(0, 20, (*pixels.shape[:2], 1))
    return Image.fromarray(np.clip(pixels + noise, 0, 255).astype(np.uint8))


def _compressed(image, kind="JPEG", quality=8):
    image.save(file := io.BytesIO(), kind, quality=quality)
    return Image.open(file)


def _speckled(image):
    pixels = np.array(image)
    draw = np.random.default_rng(int(pixels.sum())).random(pixels.shape[:2])
    pixels[draw < 0.02], pixels[draw > 0.98] = 0, 255
    return Image.fromarray(pixels)


def _striped(image):
    """The lines of a photographed screen."""
    lines = 1 - 0.25 * (np.arange(image.height) % 4 < 2)
    return Image.fromarray((np.asarray(image) * lines[:, None, None]).astype(np.uint8))


def _sepia(image):
    return ImageOps.colorize(image.convert("L"), (40, 20, 0), (255, 240, 200), (160, 120, 80))


def _drawn(image, colour, *outlines):
    """Fill some outlines, whose corners are given in the 112 pixels of an aligned face."""
    image = image.copy()
    for corners in outlines:
        ImageDraw.Draw(image).polygon(np.ravel(corners).tolist(), colour)
    return image


def _sunglasses(image):
    lens = np.array([(22, 43), (52, 43), (52, 54), (46, 63), (30, 63), (23, 56)])
    bridge = [(12, 44), (100, 44), (100, 47), (12, 47)]
    return _drawn(image, (15, 15, 20), lens, (112, 0) + (-1, 1) * lens, bridge)


def _masked(image):
    outline = [(16, 68), (56, 60), (96, 68), (90, 98), (72, 112), (40, 112), (22, 98)]
    return _drawn(image, (165, 200, 225), outline)


CONDITIONS = {
    "clean": lambda image: image,
    "sunglasses": _sunglasses,
    "masks": _masked,
    "grey": lambda image: image.convert("L").convert("RGB"),
    "sepia": _sepia,
    "faded": lambda image: image.point(lambda value: 110 + 0.45 * value),
    "32 pixels": _small(32),
    "16 pixels": _small(16),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 45)),
    "grainy": _grainy,
    "compressed": _compressed,
    "shaken": lambda image: Image.fromarray(
        uniform_filter1d(np.asarray(image), image.width // 10, axis=1)
    ),
    "speckled": _speckled,
    "denoised": lambda image: image.filter(ImageFilter.MedianFilter(7)),
    "WebP": lambda image: _compressed(image, "WEBP", 1),
    "posterised": lambda image: ImageOps.posterize(image, 3),
    "dithered*": lambda image: (
        image.convert("1").convert("RGB").filter(ImageFilter.GaussianBlur(0.7))
    ),
    "sharpened": lambda image: image.filter(ImageFilter.UnsharpMask(3, 300)),
    "striped*": _striped,
    "dark*": lambda image: image.point(lambda value: 255 * 0.6 * (value / 255) ** 2),
}


def degraded(crops, condition):
    return np.array([np.asarray(CONDITIONS[condition](Image.fromarray(crop))) for crop in crops])
