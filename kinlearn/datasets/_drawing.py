"""Drawing a face from a few numbers."""

import numpy as np
from scipy.ndimage import gaussian_filter

from .._utils.typing import Array

N_GENES = 18
N_SCENE = 9
_SIZE = 64
_DOWN, _ACROSS = (np.indices((_SIZE, _SIZE), dtype=np.float32) + 0.5) / (_SIZE / 2) - 1


def _blend(start: tuple[float, ...], end: tuple[float, ...], gene: float) -> Array:
    share = 1 / (1 + np.exp(-gene))
    return np.array(start) * (1 - share) + np.array(end) * share


def draw_face(genes: Array, age: float, scene: Array, rng: np.random.RandomState) -> Array:
    """Return a 64 x 64 RGB face.

    ``genes`` and ``scene`` are standard normal, and ``age`` runs from 0 to 1. The genes set
    shape and colour, the scene sets light and background, and ``rng`` sets pose and expression.
    """
    width, length, jaw, eye_gap, eye_size, eye_tilt = genes[:6].tolist()
    brow_height, brow_weight, brow_tilt, nose_length, nose_width = genes[6:11].tolist()
    mouth_width, lips, hairline, tone, ruddy, hair, iris = genes[11:].tolist()
    roll, yaw, zoom, shift_x, shift_y, smile, parting = rng.standard_normal(7).tolist()
    angle, scale = 0.05 * roll, 1 + 0.025 * zoom
    x = (_ACROSS + angle * _DOWN) * scale + 0.02 * shift_x
    y = (_DOWN - angle * _ACROSS) * scale + 0.02 * shift_y
    image = np.empty((3, _SIZE, _SIZE), dtype=np.float32)

    def paint(mask: Array, colour: Array | tuple[float, ...]) -> None:
        image[:] += mask * (np.asarray(colour, dtype=np.float32)[:, None, None] - image)

    def oval(u: Array, v: Array, across: float, down: float, blur: float = 0.035) -> Array:
        across, down = max(across, 0.01), max(down, 0.01)
        inside = (1 - np.sqrt((u / across) ** 2 + (v / down) ** 2)) * min(across, down)
        return np.clip(0.5 + inside / blur, 0, 1)

    skin = _blend((0.50, 0.34, 0.24), (0.98, 0.82, 0.70), 0.8 + 0.7 * tone)
    skin *= (1 + 0.015 * ruddy, 1 - 0.015 * ruddy, 1)
    hair_colour = _blend((0.07, 0.05, 0.05), (0.72, 0.54, 0.28), hair - 1)
    hair_colour += (0.7 - hair_colour) * 0.6 * max(age - 0.6, 0)
    image[:] = (0.5 + 0.1 * scene[:3])[:, None, None]
    half_width, half_length = 0.76 + 0.04 * width, 0.92 + 0.035 * length + 0.06 * age
    scalp = oval(x, y + 0.3, half_width + 0.17, 0.95)
    paint(scalp, hair_colour)
    paint(oval(x, y - 1, 0.4, 0.5), skin * 0.75)
    taper = 1 + (0.22 + 0.08 * jaw - 0.08 * age) * np.maximum(y, 0) ** 2
    head = oval(x * taper, y + 0.04, half_width, half_length)
    paint(head, skin * 0.8)
    paint(head * oval(x * taper, y + 0.04, half_width - 0.04, half_length - 0.04, 0.4), skin)
    fringe = y + 0.76 + 0.04 * hairline + 0.08 * age - 0.4 * x**2 + 0.06 * parting * x
    paint(scalp * np.clip(0.5 - fringe / 0.06, 0, 1), hair_colour)

    x = x + 0.02 * yaw
    side = np.abs(x) - (0.36 + 0.022 * eye_gap)
    eye_y, eye = y + 0.25 + (0.05 + 0.06 * eye_tilt) * side, 0.155 + 0.013 * eye_size - 0.02 * age
    paint(0.2 * oval(side, eye_y + 0.02, 1.4 * eye, eye, 0.14), skin * 0.5)
    paint(oval(side, eye_y + 0.018, 1.08 * eye, 0.52 * eye), skin * 0.3)
    white = oval(side, eye_y, eye, 0.46 * eye)
    paint(white, (0.93, 0.92, 0.90))
    iris_colour = _blend((0.2, 0.1, 0.05), (0.3, 0.5, 0.6), 1.5 * iris - 1)
    paint(white * oval(side, eye_y, 0.07, 0.07), iris_colour)
    paint(oval(side, eye_y, 0.028, 0.028), (0.03, 0.03, 0.03))
    brow_y = y + 0.46 + 0.022 * brow_height - 0.9 * side**2 + 0.08 * brow_tilt * side
    paint(
        0.85 * oval(side, brow_y, 0.2, 0.032 + 0.008 * brow_weight + 0.008 * age), hair_colour * 0.7
    )

    tip, wing = 0.15 + 0.03 * nose_length + 0.04 * age, 0.13 + 0.018 * nose_width + 0.02 * age
    paint(0.25 * oval(np.abs(x) - 0.7 * wing, y - tip + 0.16, 0.04, 0.22, 0.08), skin * 0.55)
    paint(0.45 * oval(x, y - tip - 0.02, 1.15 * wing, 0.06, 0.06), skin * 0.6)
    paint(0.7 * oval(np.abs(x) - 0.55 * wing, y - tip - 0.02, 0.04, 0.022), skin * 0.3)
    mouth = 0.26 + 0.028 * mouth_width + 0.012 * smile
    mouth_y = y - tip - 0.3 + (0.5 + 0.3 * smile) * x**2
    paint(oval(x, mouth_y - 0.01, mouth, 0.07 + 0.014 * lips), skin * (0.85, 0.55, 0.58))
    paint(0.8 * oval(x, mouth_y, mouth, 0.016), skin * (0.4, 0.2, 0.2))
    crease = np.abs(x) - wing - 0.1 - 0.6 * (y - tip)
    paint(0.3 * age * oval(crease, y - tip - 0.14, 0.025, 0.17, 0.05), skin * 0.5)

    image *= np.exp(0.1 * scene[3] + 0.03 * scene[4:7])[:, None, None]
    image *= 1 + 0.12 * scene[7] * _ACROSS
    blur = 0.5 * np.exp(0.25 * scene[8])
    image = gaussian_filter(image, (0, blur, blur)) + 0.012 * rng.standard_normal((_SIZE, _SIZE))
    return np.rint(255 * np.clip(image, 0, 1)).astype(np.uint8).transpose(1, 2, 0)
