"""Sections of ``interfaces.py``: albums, triples and DSMM's heads, at a usual size and tenfold."""

import io
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

from data import present
from detector import source_photos
from inputs import families
from timing import duration, seconds
from torch import nn

from kinlearn import DSMMClassifier, _cli, load_pretrained, rank_gallery, read_album, score_triples

_PHOTOS, _TRIPLES, _KIN_PAIRS = 75, 200, 1000


class Bilinear(nn.Module):
    def __init__(self, n_features, width=32):
        super().__init__()
        self.project = nn.Linear(n_features, width)

    def forward(self, a, b):
        return (self.project(a) * self.project(b)).sum(dim=1)


def command(*args):
    with redirect_stdout(io.StringIO()), redirect_stderr(errors := io.StringIO()):
        if _cli.main([str(arg) for arg in args]):
            raise RuntimeError(errors.getvalue())


def _albums(scale, folder):
    if photos := [str(photo) for photo in sorted(source_photos())[: scale * _PHOTOS]]:
        model, page = load_pretrained(), folder / "album.html"
        yield f"read_album, {_PHOTOS} group photos", partial(read_album, model, photos, n_jobs=-1)
        yield "Its page", partial(read_album(model, photos, n_jobs=-1).to_html, page)
        yield "kinlearn album", partial(command, "album", *photos, "-o", page)


def _triples(scale, folder):
    for data in present("TSKinFace"):
        rows = data.triples[: scale * _TRIPLES]
        (fathers, children), (mothers, _) = data.paths[data.X.index[rows.T]].transpose(0, 2, 1)
        lines = map(",".join, zip(fathers, mothers, children, strict=True))
        (listing := folder / "triples.csv").write_text("\n".join(["father,mother,child", *lines]))
        job = partial(score_triples, load_pretrained(), fathers, mothers, children)
        yield f"score_triples, {_TRIPLES} triples, one worker", job
        yield "kinlearn verify, on their list", partial(command, "verify", listing, "--cropped")


def _heads(scale, _):
    X, y = families(2 * scale * _KIN_PAIRS, scale * _KIN_PAIRS, 100, 2)
    for name, settings in {
        "DSMM's own head": {},
        "A bilinear head": {"module__head": Bilinear},
        "The contrastive loss": {"criterion": "contrastive"},
    }.items():
        net = DSMMClassifier(**settings)
        yield f"{name}: fit on {2 * _KIN_PAIRS:,} pairs", partial(net.fit, X, y)
        yield f"{name}: predict", partial(net.predict, X)
        if "criterion" not in settings:
            yield f"{name}: rank for 10 probes", partial(rank_gallery, net, X.faces[:10], X.faces)


def tasks():
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for jobs in (_albums, _triples, _heads):
            for scale in (1, 10):
                for name, job in jobs(scale, Path(folder)):
                    times.setdefault(name, []).append(seconds(job, 2 if scale == 1 else 1))
                    print(name, times[name], flush=True)
    rows = [
        [name, *map(duration, both), f"{both[1] / both[0]:.1f}x"] for name, both in times.items()
    ]
    return ["Job", "Usual size", "Ten times that", "Ratio"], rows
