"""Kin pairs from a folder of families."""

import os
import re
from pathlib import Path

import numpy as np

from .._pairs.families import label_codes, name_families
from .._pairs.pairs import Pairs, object_array
from .._utils.typing import Array
from ._base import first_few
from ._folders import entries, scan_folder

_PARENT = {"father", "mother", "dad", "mum", "mom", "parent", "parents"}
_CHILD = {"son", "sons", "daughter", "daughters", "child", "children"}
_RELATIVE = f"(?:{'|'.join(sorted(_PARENT | _CHILD))}|brothers?|sisters?|siblings?|kids?)"
# Who such a person is kin of, if of anyone, cannot be told from the name.
_NOT_BY_BLOOD = re.compile(
    rf"{_RELATIVE} ?in ?law|\bin ?laws?\b|(step|foster|god) ?(grand ?)?{_RELATIVE}"
    rf"|{_RELATIVE} (step|foster)\b|\badopt(ed|ive)"
    r"|\b(ex ?)?(wife|husband|spouse|partner|fianc[eé]e?|(boy|girl)?friend)s?\b"
)
_FIW_FAMILY = re.compile(r"F\d{4}")


def _words(person: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", person.lower()))


def _role(person: str) -> str | None:
    words = set(_words(person).split())
    roles = [role for role, names in (("parent", _PARENT), ("child", _CHILD)) if words & names]
    return roles[0] if len(roles) == 1 else None


def _person(file: Path, family: Path) -> str:
    """A subfolder is one person, and so is a file that lies by itself."""
    return file.relative_to(family).parts[0]


def _kin_pairs(files: list[Path], family: Path) -> Array:
    """Return the kin pairs of one family, as places in ``files``."""
    persons = [_person(file, family) for file in files]
    roles = np.array([*map(_role, persons)], dtype=object)
    if not any(roles):
        person = label_codes(persons)
        return np.argwhere(np.triu(person[:, None] != person))
    if unclear := [file for file, role in zip(files, roles, strict=True) if role is None]:
        raise ValueError(
            f"{unclear[0]} names no role, while others in its family do. Put one of "
            f"{sorted(_PARENT | _CHILD)} in its name, or list the pairs in a CSV file."
        )
    return np.argwhere((roles == "parent")[:, None] & (roles == "child"))


def read_family_folders(folder: Path) -> tuple[Pairs, list[str]]:
    """Return the kin pairs, and notes on the files that were left out."""
    faces: list[Path] = []
    owners, index, in_laws = [], [], []
    listed = entries(folder)
    others = [path for path in listed if not os.path.isdir(path)]
    for family in filter(os.path.isdir, listed):
        images, left_out = scan_folder(family)
        others += left_out
        apart = {file for file in images if _NOT_BY_BLOOD.search(_words(_person(file, family)))}
        files = [file for file in images if file not in apart]
        pairs = _kin_pairs(files, family)
        if images and not apart and not len(pairs):
            raise ValueError(f"{family} holds images but no pair of a parent and a child.")
        in_laws += sorted(apart) if len(pairs) else images
        index.append(pairs + len(faces))
        faces += files
        owners += [family.name] * len(files)
    if not sum(map(len, index)):
        raise ValueError(f"{folder} must hold one folder of relatives' images for each family.")

    # A folder called "1" or "Kim" in another collection is another family, but FIW's are the same.
    names = np.array([name if _FIW_FAMILY.fullmatch(name) else "" for name in owners])
    families = name_families(label_codes(owners), names)
    reasons = {
        "are no readable images in a family's folder": others,
        "have no sure blood relative": in_laws,
    }
    notes = [
        f"{len(files):,} files {reason}, and were left out: "
        f"{first_few([file.relative_to(folder) for file in files])}."
        for reason, files in reasons.items()
        if files
    ]
    return Pairs(object_array([*map(str, faces)]), np.vstack(index), families), notes
