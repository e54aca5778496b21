"""Copies of face crops as old or poor photographs would show them."""

import io
from collections.abc import Callable
from itertools import compress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw, ImageFilter
from xxhash import xxh3_64_intdigest

from .._utils.typing import Array
from .framing import TEMPLATES, warp

Generator = np.random.Generator
_RESAMPLINGS = [Image.Resampling[name] for name in ("NEAREST", "BILINEAR", "BICUBIC", "LANCZOS")]
# The directions of camera shake, in eighths of a turn.
_SHAKES = (0, 0, 1, 2, 3)
_OPACITIES = (200, 235, 255, 255)


def _between(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _pixels(values: Array) -> Image.Image:
    return Image.fromarray(np.clip(np.rint(values), 0, 255).astype(np.uint8))


def _trimmed(image: Image.Image, rng: Generator) -> Image.Image:
    """Show what aligning a tight crop gives: the outermost pixels, repeated."""
    top, bottom, side = np.rint(image.width * rng.uniform(0.05, [0.25, 0.12, 0.2])).astype(int)
    inner = np.asarray(image)[top : image.height - bottom, side : image.width - side]
    return Image.fromarray(np.pad(inner, [(top, bottom), (side, side), (0, 0)], mode="edge"))


def _stretched(image: Image.Image, rng: Generator) -> Image.Image:
    """Change the proportions, as resizing an oblong crop to a square does."""
    rim = image.width * rng.uniform(0.04, 0.1)
    x, y = (rim, 0) if rng.random() < 0.7 else (0, rim)
    return image.resize(image.size, box=(x, y, image.width - x, image.height - y))


def _sharpened(image: Image.Image, rng: Generator) -> Image.Image:
    radius, percent = image.width * _between(rng, 0.008, 0.03), round(_between(rng, 80, 400))
    return image.filter(ImageFilter.UnsharpMask(radius, percent))


def _shrunk(image: Image.Image, rng: Generator) -> Image.Image:
    side = round(_between(rng, 14, 56))
    down, up = rng.choice(_RESAMPLINGS, 2)
    return image.resize((side, side), down).resize(image.size, up)


def _blurred(image: Image.Image, rng: Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(image.width * _between(rng, 0.008, 0.035)))


def _shaken(image: Image.Image, rng: Generator) -> Image.Image:
    path = image.width * _between(rng, 0.04, 0.16) * np.exp(0.25j * np.pi * rng.choice(_SHAKES))
    shifts = np.rint(np.linspace(-0.5, 0.5, 12) * path)
    pixels = np.asarray(image)
    copies = [np.roll(pixels, (int(s.imag), int(s.real)), (0, 1)) for s in shifts]
    return _pixels(np.stack(copies).mean(axis=0))


def _toned(image: Image.Image, rng: Generator) -> Image.Image:
    """Take out some or all of the colour, and add a cast."""
    grey, kept = np.asarray(image.convert("L"))[..., None], rng.choice([0, 0, 0.5, 1])
    cast = 1 + (kept > 0 or rng.random() < 0.6) * rng.uniform(-0.25, 0.25, 3)
    return _pixels((kept * np.asarray(image) + (1 - kept) * grey) * cast)


def _faded(image: Image.Image, rng: Generator) -> Image.Image:
    contrast = rng.uniform(0.3, 0.8)
    return _pixels(contrast * np.asarray(image) + (1 - contrast) * rng.uniform(0, 255))


def _median_filter(pixels: Array, radius: int) -> Array:
    """Find each neighbourhood's median bit by bit, which takes a quarter of Pillow's time."""
    padded = np.pad(pixels, [(radius, radius), (radius, radius), (0, 0)], mode="edge")
    shifted, median = sliding_window_view(padded, pixels.shape)[:, :, 0], np.zeros_like(pixels)
    for bit in 2 ** np.arange(8, dtype=np.uint8)[::-1]:
        tried = median + bit
        count = sum((row >= tried).view(np.uint8).sum(0, dtype=np.uint16) for row in shifted)
        median += (count > len(shifted) ** 2 // 2) * bit
    return median


def _smoothed(image: Image.Image, rng: Generator) -> Image.Image:
    """Flatten the skin and keep the edges, as retouching and noise reduction do."""
    radius = round(image.width * rng.uniform(0.01, 0.03))
    return Image.fromarray(_median_filter(np.asarray(image), radius))


def _banded(image: Image.Image, rng: Generator) -> Image.Image:
    """Leave few tones, as a cheap scan or a GIF does."""
    if rng.random() < 0.5:
        return image.quantize(round(_between(rng, 5, 32)), Image.Quantize.FASTOCTREE).convert("RGB")
    step = _between(rng, 10, 50)
    return image.point(lambda value: round(step * round(value / step)))


def _own_generator(image: Image.Image) -> Generator:
    """No two pictures share their grain or dust."""
    return np.random.default_rng(xxh3_64_intdigest(image.tobytes()))


def _dusty(image: Image.Image, rng: Generator) -> Image.Image:
    share, pixels = _between(rng, 0.003, 0.04), np.array(image)
    draw = _own_generator(image).random(pixels.shape[:2])
    pixels[draw < share], pixels[draw > 1 - share] = 0, 255
    return Image.fromarray(pixels)


def _grainy(image: Image.Image, rng: Generator) -> Image.Image:
    noise = _own_generator(image).normal(size=(image.height, image.width, rng.choice([1, 3])))
    return _pixels(np.asarray(image) + _between(rng, 5, 40) * noise)


def _compressed(image: Image.Image, rng: Generator) -> Image.Image:
    side, file = round(image.width * rng.uniform(0.6, 1.1)), io.BytesIO()
    kind, quality = str(rng.choice(["JPEG", "JPEG", "WEBP"])), round(_between(rng, 4, 30))
    image.resize((side, side)).save(file, kind, quality=quality, method=0)
    return Image.open(file).resize(image.size)


def _box(centre: complex, half: complex) -> tuple[float, float, float, float]:
    first, last = centre - half, centre + half
    return first.real, first.imag, last.real, last.imag


def _sunglasses(draw: ImageDraw.ImageDraw, landmarks: Array, rng: Generator) -> None:
    left, right = landmarks[:2]
    span = abs(right - left)
    half = span * complex(rng.uniform(0.33, 0.52), rng.uniform(0.2, 0.4))
    colour = (*rng.integers(rng.integers(1, 70), size=3).tolist(), int(rng.choice(_OPACITIES)))
    radius = half.imag * rng.uniform(0.2, 1.5)
    for eye in (left, right):
        draw.rounded_rectangle(_box(eye + 0.04j * span, half), radius, colour)
    draw.rectangle(_box((left + right) / 2 - 0.06j * span, span * (rng.random() + 0.04j)), colour)


def _mask(draw: ImageDraw.ImageDraw, landmarks: Array, rng: Generator) -> None:
    span, nose = abs(landmarks[1] - landmarks[0]), landmarks[2]
    half = span * complex(rng.uniform(0.8, 1.5), rng.uniform(0.65, 1))
    top = nose - 1j * span * rng.uniform(-0.1, 0.35)
    colour = np.clip(rng.choice([20, 180, 230]) + rng.normal(0, 20, 3), 0, 255).astype(int)
    radius = half.imag * rng.uniform(0, 1.2)
    draw.rounded_rectangle(_box(top + 1j * half.imag, half), radius, tuple(colour))


def _anything(draw: ImageDraw.ImageDraw, landmarks: Array, rng: Generator) -> None:
    """Cover some part, as a hat, a hand or another head does."""
    span = abs(landmarks[1] - landmarks[0])
    centre = landmarks[2] + span * rng.uniform(0.5, 1.8) * 1j ** rng.choice([0, 1, 2, 3, 3])
    half = complex(*rng.uniform(0.4, 1, 2)) * abs(centre - landmarks[2])
    draw.rounded_rectangle(_box(centre, half), span / 3, tuple(rng.integers(256, size=3)))


_COVERS = (_sunglasses, _mask, _anything)
# In the order in which they befall a photograph.
_HARMS: tuple[Callable[[Image.Image, Generator], Image.Image], ...] = (
    *(_blurred, _shaken, _shrunk, _smoothed, _toned, _faded, _dusty, _grainy, _banded),
    *(_sharpened, _compressed, _stretched, _trimmed),
)
_KINDS = (*_COVERS, *_HARMS)
_FURTHER_KIND = 0.05
# This share of conditions is harmed at a side in this range, and slightly tilted on the way back.
_RESAMPLED, _PHOTO_SIDES, _TILT = 0.7, (90, 150), 0.02


def degrade(crop: Array, condition: int, template: str) -> Array:
    """Return a crop with one or more harms. Crops with one ``condition`` are harmed alike.

    A photo is harmed before it is aligned, so the harm is done on another grid of pixels.
    """
    rng, size = np.random.default_rng(condition), len(crop)
    chosen = rng.random(len(_KINDS)) < _FURTHER_KIND
    chosen[condition % len(_KINDS)] = True
    side = round(_between(rng, *_PHOTO_SIDES)) if rng.random() < _RESAMPLED else size
    image = Image.fromarray(crop).resize((side, side))
    for cover in compress(_COVERS, chosen):
        cover(ImageDraw.Draw(image, "RGBA"), side * TEMPLATES[template], rng)
    for harm in compress(_HARMS, chosen[len(_COVERS) :]):
        image = harm(image, rng)
    if side == size:
        return np.asarray(image)
    return np.asarray(warp(image, side / 2 * (1 + 1j), side / size * np.exp(_TILT * 1j), size))
