"""The command's arguments."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from .._names import DATASETS, DETECTORS, RECIPES
from .console import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see --help)\n")


def _add_command(
    commands: Any, name: str, summary: str, usage: str | None = None
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary.capitalize()}.", usage=usage
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--cropped", action="store_true", help="every image is a face crop already")
    parser.add_argument(
        "--detector",
        choices=DETECTORS,
        help="the face detector (default: the model's own, or yunet); cascade needs no download",
    )
    parser.add_argument("--n-jobs", type=int, metavar="N", help="workers (default: all cores)")
    parser.add_argument("--cache", metavar="FOLDER", help="keep faces there, for the next run")
    if name in {"benchmark", "train", "verify"}:
        parser.add_argument("--root", help="where a list's paths start (default: its own folder)")
    return parser


def _add_training_options(
    parser: argparse.ArgumentParser, recipe: str | None, meaning: str
) -> None:
    parser.add_argument(
        "--recipe",
        choices=RECIPES,
        default=recipe,
        metavar="NAME",
        help=f"{', '.join(RECIPES)} (default: {meaning})",
    )
    parser.add_argument("--seed", type=int, default=0, help="seeds drawn pairs and folds")
    parser.add_argument("--data-home", metavar="FOLDER", help="where the data sets lie")


def _add_inputs(parser: argparse.ArgumentParser, meaning: str) -> None:
    meaning = f"a model file, to use in place of the pretrained one; then {meaning}"
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=meaning)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="kinlearn",
        description="Facial kinship verification. A score is resemblance, not proof of parentage.",
    )
    parser.add_argument("--version", action="version", version=f"kinlearn {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    benchmark = _add_command(commands, "benchmark", "cross-validate a recipe on a data set")
    benchmark.add_argument(
        "--dataset",
        default=DATASETS[0],
        metavar="NAME",
        help=f"{', '.join(DATASETS)}, or your own list or folder (default: %(default)s)",
    )
    _add_training_options(benchmark, RECIPES[0], RECIPES[0])
    benchmark.add_argument(
        "--per-relation", action="store_true", help="one model for each relation"
    )
    benchmark.add_argument(
        "--different-photos", action="store_true", help="for fiw: no kin pair from one photograph"
    )
    benchmark.add_argument("--audit", action="store_true", help="run the full shortcut audit")
    benchmark.add_argument("--report", metavar="FILE", help="write a self-contained HTML page")
    benchmark.add_argument("--report-faces", action="store_true", help="show faces in that page")

    train = _add_command(commands, "train", "fit a model on your pairs, and save it")
    train.add_argument(
        "pairs", metavar="PAIRS", help="a list of pairs, a folder of families or a data set's name"
    )
    train.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    _add_training_options(train, None, "correct the pretrained model; for a data set, ssml-face")

    verify = _add_command(
        commands,
        "verify",
        "give the probability that two or three persons are kin",
        "kinlearn verify [options] [MODEL] (A B | FATHER MOTHER CHILD | LIST)",
    )
    _add_inputs(
        verify,
        "two photos, the parent's first; a father's, a mother's and a child's; or a list of pairs "
        "or triples. A folder is one person, and photo.jpg#2 is one face of several",
    )
    verify.add_argument("-o", "--output", metavar="FILE", help="write a .csv or .json file")

    search = _add_command(
        commands,
        "search",
        "rank the persons in some photos by their likeness to a probe",
        "kinlearn search [options] [MODEL] PROBE GALLERY...",
    )
    _add_inputs(
        search, "the probe, as a photo or a person's folder; then the photos or folders to search"
    )
    search.add_argument("-k", "--top", type=int, default=10, metavar="K", help="how many to show")

    album = _add_command(
        commands,
        "album",
        "find the persons in some photos, and show who resembles whom",
        "kinlearn album [options] [MODEL] PHOTOS...",
    )
    _add_inputs(album, "photos, or folders of them")
    album.add_argument(
        "-o", "--output", metavar="FILE", help="the page (default: album.html), or a .csv of names"
    )
    album.add_argument(
        "--names", metavar="FILE", help="a list that names faces, such as people.csv"
    )

    faces = _add_command(commands, "faces", "number the faces in photos, from left to right")
    faces.add_argument("photos", nargs="+", metavar="PHOTO", help="photos, or folders of them")
    for command in (search, faces):
        command.add_argument(
            "-o", "--output", metavar="SHEET", help="draw the crops in a .png file"
        )
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse the arguments, of which the files may stand on either side of an option."""
    parser = make_parser()
    args, rest = parser.parse_known_args(argv)
    files = getattr(args, "inputs", None) or getattr(args, "photos", None)
    if rest and (files is None or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest and files:
        files += rest
    return args
