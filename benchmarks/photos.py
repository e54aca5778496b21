"""Sections of ``speed.py``: from photos to answers, beside OpenCV on the same two files."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
from detector import source_photos
from opencv_jobs import LONGEST, detect_all, embed_all, score_files, with_opencv
from PIL import Image
from timing import default_environment, duration, peak_memory, seconds

from kinlearn import load_pretrained, search_album
from kinlearn._faces.images import read_image
from kinlearn._networks import yunet
from kinlearn._networks.files import pinned_network, pinned_path
from kinlearn.datasets._base import get_data_home
from kinlearn.features import DeepFeatures
from kinlearn.preprocessing import FaceCropper

_SCRATCH = tempfile.TemporaryDirectory()
_THRESHOLD = 0.6
_WEB_SIZES = [(800, 600), (1024, 768), (1200, 800), (1080, 1350), (1600, 1200)]
_model = cache(load_pretrained)


@cache
def _photos(count):
    return [str(photo) for photo in sorted(source_photos())[3::3][:count]]


def _network(name):
    return str(pinned_path(name))


def _ratio_row(name, jobs, peer, count):
    """Return the first job's time, the peer's, and each job's ratio.

    They take turns, because the machine's speed drifts. Neither time holds loading the networks.
    """
    rounds = [[peer(count)[1] - peer(0)[1], *(seconds(job, 1) for job in jobs)] for _ in range(5)]
    theirs, *ours = np.min(rounds, axis=0) / count
    print(name, *ours, theirs, flush=True)
    return [name, duration(ours[0]), duration(theirs), *(f"{theirs / own:.1f}x" for own in ours)]


def networks():
    if not _photos(60):
        return [], []
    images = [read_image(photo) for photo in _photos(60)]
    for image in images:
        image.thumbnail((LONGEST, LONGEST))
    images, graph = [np.asarray(image) for image in images], pinned_network("yunet")
    cropper, step = FaceCropper(framing="arcface"), DeepFeatures("sface", "fc1", mirror=False)
    crops = np.array([face.crop for face in cropper.all_faces(_photos(60)) if not face.fault])

    def detect():
        return [yunet.detect(graph, image, _THRESHOLD) for image in images]

    def their_faces(n):
        return with_opencv(detect_all, _network("yunet"), images[:n], _THRESHOLD)

    def their_features(n):
        return with_opencv(embed_all, _network("sface"), crops[: max(n, 1)])

    gaps = []
    for ours, theirs in zip(detect(), their_faces(len(images))[0], strict=True):
        if len(ours) != len(theirs):
            raise RuntimeError(f"Found {len(ours)} faces where OpenCV finds {len(theirs)}.")
        points = [[f.centre - f.extent / 2, f.extent, *f.landmarks] for f in ours]
        gaps += np.abs(np.array(points).view(float).ravel() - theirs[:, :14].ravel()).tolist()
    error = np.abs(step.transform(crops) - their_features(len(crops))[0]).max()
    detecting = _ratio_row("YuNet, a photo", [detect], their_faces, len(images))
    embed = partial(step.transform, crops)
    embedding = _ratio_row("SFace, a face", [embed], their_features, len(crops))
    rows = [[*detecting, f"{max(gaps):.0e} pixels"], [*embedding, f"{error:.0e}"]]
    return ["Job", "kinlearn", "OpenCV", "Ratio", "Largest difference"], rows


def _texture(size):
    noise = np.random.default_rng(0).integers(256, size=(size[1] // 6, size[0] // 6, 3))
    return Image.fromarray(noise.astype(np.uint8) // 4 + 90).resize(size)


def _portraits(name, sizes, widths, count):
    """Write photos of these sizes, each with a real face. ``widths`` of it span the short side."""
    paths, backgrounds = [], [_texture(size) for size in sizes]
    for face in FaceCropper(256, framing="arcface").all_faces(_photos(60)):
        if len(paths) < count and not face.fault:
            photo = backgrounds[len(paths) % len(sizes)].copy()
            side = round(min(photo.size) / widths)
            corner = [(extent - side) // 2 for extent in photo.size]
            photo.paste(Image.fromarray(face.crop).resize((side, side)), corner)
            photo.save(path := f"{_SCRATCH.name}/{name}-{len(paths)}.jpg", quality=90)
            with suppress(ValueError):  # A few of these faces are too poor to score.
                _model()[0].transform(path)
                paths.append(path)
    return paths


def photos_to_scores():
    model, rows = _model(), []
    for name, *shape in (
        ("Crops of 112 pixels", [(112, 112)], 1, 100),
        ("Web photos of 800 to 1,600 pixels", _WEB_SIZES, 2.5, 60),
        ("12 megapixels", [(4032, 3024)], 3, 16),
        ("48 megapixels", [(8064, 6048)], 3, 8),
    ) * bool(_photos(60)):
        paths = _portraits(name, *shape)
        jobs = [partial(model.predict_proba, np.reshape(paths, (-1, 2)))]

        def theirs(n):
            return with_opencv(score_files, _network("yunet"), _network("sface"), paths[:n])

        rows.append(_ratio_row(name, jobs, theirs, len(paths)))
    return ["One photo", "kinlearn", "OpenCV", "Ratio"], rows


def albums():
    if not (photos := _photos(120)):
        return [], []
    model, (probe, other) = _model(), _portraits("probe", _WEB_SIZES, 2.5, 2)

    def search(n_jobs):
        return seconds(partial(search_album, model, probe, photos, n_jobs=n_jobs), 2)

    def process(*args):
        return seconds(
            partial(subprocess.run, [sys.executable, *args], check=True, capture_output=True), 5
        )

    one, two = search(1), search(2)
    with patch.dict(os.environ, KINLEARN_CACHE_DIR=str(Path(_SCRATCH.name, "cache"))):
        again = search(1)
    jobs = {
        "Searching 120 group photos: one core, and two": (one, two),
        "The same on one core: the first time, and from the disk cache": (one, again),
        "In a new process: ``kinlearn verify A B``, and ``import sklearn``": (
            process("-m", "kinlearn", "verify", probe, other),
            process("-c", "import sklearn"),
        ),
    }
    rows = [[name, duration(a), duration(b), f"{a / b:.2f}x"] for name, (a, b) in jobs.items()]
    return ["Comparison", "First", "Second", "Ratio"], rows


def album_sizes():
    if not _photos(60):
        return [], []
    groups = [str(photo) for photo in sorted(source_photos())]
    (probe,), rows = _portraits("probe", _WEB_SIZES, 2.5, 1), []
    for name, photos in {
        "150 group photos": groups[:150],
        "16 portraits of 12 megapixels": _portraits("12", [(4032, 3024)], 3, 16),
        "8 portraits of 48 megapixels": _portraits("48", [(8064, 6048)], 3, 8),
    }.items():
        search = partial(search_album, _model(), probe, photos, n_jobs=2)
        n_faces, each = search().n_faces, seconds(search, 1) / len(photos)
        rows.append([name, f"{n_faces:,}", duration(each), peak_memory(search)])
    return ["Searching on two cores", "Faces", "Time a photo", "Peak memory"], rows


def whole_rfiw():
    """The command, from the JPEG files to the table. Its memory includes its workers'."""
    if not (get_data_home(None) / "RFIW").exists():
        return [], []
    command = [sys.executable, "-m", "kinlearn", "benchmark", "--dataset", "rfiw"]
    start, peak = time.perf_counter(), 0
    with psutil.Popen([*command, "--recipe", "ssml-face"], env=default_environment()) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
            time.sleep(0.2)
    if process.returncode:
        raise RuntimeError("The benchmark failed.")
    job = "``kinlearn benchmark --dataset rfiw --recipe ssml-face``"
    figures = duration(time.perf_counter() - start), f"{peak / 2**30:.1f} GB"
    return ["On two cores", "Time", "Peak memory"], [[job, *figures]]
