"""Submissions to the challenges on Families in the Wild."""

import os
import re
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

from .._pairs.pairs import unpaired
from .._tasks.gallery import scores_by_probe
from .._tasks.questions import answer, answer_text, read_questions
from .._utils.files import check_output, write_text
from .._utils.spreadsheets import CSV_SUFFIXES, csv_text
from .._utils.typing import PathLike
from ..datasets._cells import read_text
from ..datasets._folders import entries, image_files

_NUMBERED_ROW = re.compile(r"\s*(\d+)[\s,;]+(.+?)[\s,;]*")


def _numbered(source: Path, root: PathLike | None) -> dict[int, Path]:
    """Read a list with rows like ``0 probes/s0``, or a folder with entries like ``s0``."""
    if source.is_dir():
        numbers = ((re.search(r"(\d+)\D*$", path.stem), path) for path in entries(source))
        found = [(int(number[1]), path) for number, path in numbers if number]
    else:
        rows = filter(None, map(_NUMBERED_ROW.fullmatch, read_text(source).splitlines()))
        folder = Path(root or source.parent).expanduser()
        found = [(int(row[1]), folder / row[2].replace("\\", "/")) for row in rows]
    if not found or len(dict(found)) < len(found):
        raise ValueError(f"{source} must give each entry a number of its own, as in '0 face0.jpg'.")
    return dict(sorted(found))


def _rankings(
    model: BaseEstimator, probes: dict[int, Path], gallery: dict[int, Path], cropped: bool
) -> list[list[int]]:
    """Order the gallery's numbers for each probe, by the mean score of the probe's photos."""
    photos = [image_files(probe) if probe.is_dir() else [probe] for probe in probes.values()]
    if [] in photos:
        raise ValueError(f"The probe {list(probes.values())[photos.index([])]} holds no image.")
    ours, theirs = (
        unpaired(files, cropped=cropped) for files in ([*chain(*photos)], [*gallery.values()])
    )
    probe, numbers = np.arange(len(photos)).repeat([*map(len, photos)]), np.array([*gallery])
    scores = scores_by_probe(model, ours, probe, theirs)
    return [numbers[np.argsort(-row, kind="stable")].tolist() for row in scores]


def write_submission(
    model: BaseEstimator,
    questions: PathLike,
    path: PathLike,
    *,
    gallery: PathLike | None = None,
    root: PathLike | None = None,
    cropped: bool = True,
) -> None:
    """Answer the questions of one of RFIW's three tracks, or Kaggle's, in the form that it takes.

    An image that cannot be judged is an error, so no submission is written with gaps.

    Parameters
    ----------
    model : fitted pair classifier or pipeline
        It takes images.
    questions : path
        For the first two tracks, the list of pairs or triples, with its column ``index``. The
        answers are ``index,label``. For the third, the folder of the probes' folders.
    path : path
        The CSV file to write.
    gallery : path, default=None
        For the third track, the folder of faces. Each probe gets a row with all of their numbers,
        best first. Probes and faces are numbered by their names, such as ``s7`` and ``face7.jpg``.
        A list with rows like ``7 faces/face7.jpg`` can stand for either folder.
    root : path, default=None
        The folder that a list's paths start from. None means the list's own folder.
    cropped : bool, default=True
        Whether every image is a face crop already, as the challenges' are.

    Examples
    --------
    >>> from kinlearn import load_pretrained
    >>> from kinlearn.evaluation import write_submission
    >>> write_submission(
    ...     load_pretrained(), "test_competition.csv", "predictions.csv", root="test-faces"
    ... )  # doctest: +SKIP
    """
    lists = [os.path.expanduser(name) for name in (questions, gallery) if name is not None]
    check_output(path, lists, CSV_SUFFIXES)
    if gallery is not None:
        probes, faces = (_numbered(Path(name), root) for name in lists)
        text = csv_text(_rankings(model, probes, faces, cropped))
    elif (asked := read_questions(questions, root)).ids is None:
        raise ValueError(f"{questions} has no column 'index' or 'img_pair' to name its rows by.")
    else:
        text = answer_text(asked, *answer(model, asked, cropped))
    write_text(path, text)
