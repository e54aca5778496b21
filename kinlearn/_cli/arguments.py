"""The command's arguments."""

import argparse
from typing import Any, NoReturn

from .. import __version__
from .._names import DATASETS, RECIPES


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _add_command(commands: Any, name: str, summary: str) -> Any:
    parser = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--cropped", action="store_true", help="vouch that every image is a face crop already"
    )
    if name != "search":
        parser.add_argument("--root", help="where a list's paths start (default: its own folder)")
    if name in {"benchmark", "train"}:
        parser.add_argument(
            "--recipe",
            choices=RECIPES,
            default=RECIPES[0],
            metavar="NAME",
            help=f"{', '.join(RECIPES)} (default: %(default)s)",
        )
        parser.add_argument("--n-jobs", type=int, metavar="N", help="workers; -1 uses all cores")
        parser.add_argument("--seed", type=int, default=0, help="seeds drawn pairs and folds")
    else:
        parser.add_argument("model", metavar="MODEL", help="a file that 'train' wrote")
    return parser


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
    benchmark.add_argument("--data-home", metavar="FOLDER", help="where the data sets lie")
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
    train.add_argument("pairs", metavar="PAIRS", help="a CSV or TSV list, or a folder of families")
    train.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")

    verify = _add_command(commands, "verify", "give the probability that two faces are kin")
    verify.add_argument("first", metavar="A", help="the parent's photo, or a list of pairs")
    verify.add_argument("second", metavar="B", nargs="?", help="the child's photo")
    verify.add_argument("-o", "--output", metavar="FILE", help="write a .csv or .json file")

    search = _add_command(commands, "search", "rank a gallery by likeness to a probe")
    search.add_argument("probe", metavar="PROBE", help="a photo")
    search.add_argument("gallery", metavar="GALLERY", nargs="+", help="photos, or folders of them")
    search.add_argument("-k", "--top", type=int, default=10, metavar="K", help="how many to show")
    return parser
