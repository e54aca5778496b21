import unicodedata
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kinlearn.datasets import load_pairs, save_pairs

from .helpers import assert_families_apart

CLEAN = "parent,child,label\nfam/mère 1.JPG,fam/b.jpg,1\nfam/mère 1.JPG,c.jpg,0\n"
pytestmark = pytest.mark.filterwarnings("ignore:.*kin pairs only")


def load(text, encoding="utf-8", **options):
    Path("list.csv").write_bytes(text.encode(encoding))
    return load_pairs("list.csv", **options)


def listed(data, root="."):
    names = [Path(path).relative_to(Path(root).absolute()).as_posix() for path in data.paths]
    return [(names[a], names[b], y) for (a, b), y in zip(data.X.index, data.y, strict=True)]


EXPECTED = [("fam/mère 1.JPG", "fam/b.jpg", 1), ("fam/mère 1.JPG", "c.jpg", 0)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", ", ", " ; ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,,\n", ",,\n")),
        "\ufeff" + CLEAN,
        CLEAN.replace("/", "\\"),
        "My family, 2024\n\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("parent,child,label", " Parent ,CHILD,Is kin"),
        'label,notes,child,parent\n1,"a, b",fam/b.jpg,fam/mère 1.JPG\n0,,./c.jpg,"fam/mère 1.JPG"',
        *(
            CLEAN.replace(",1\n", f",{kin}\n").replace(",0\n", f",{other}\n")
            for kin, other in [("1", "-1"), ("Yes", "no"), ("TRUE", "FALSE"), ("1.0", "0E+00")]
        ),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    assert listed(load(text)) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_excels_other_encodings(encoding):
    assert listed(load(CLEAN, encoding)) == EXPECTED


def test_paths_start_at_the_root_and_meet_decomposed_names():
    Path("photos").mkdir()
    Path("photos", unicodedata.normalize("NFD", "엄마.jpg")).touch()
    data = load("parent,child,label\n엄마.jpg,b.jpg,1\n엄마.jpg,c.jpg,0", root="photos")
    assert Path(data.paths[0]).exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row that names"),
        ("a.jpg,b.jpg,Kim\nc.jpg,d.jpg,Lee", "meaning of column 3 is unclear"),
        ("parent,child\n", "no pairs"),
        (CLEAN.replace(",0", ",maybe"), "line 3: label is 'maybe'"),
        (CLEAN.replace(",0", ","), "line 3: label is ''"),
        (CLEAN.replace("c.jpg", ""), "line 3: child is ''"),
        (CLEAN.replace("c.jpg", "fam/b.jpg"), "kin on line 2 and as non-kin on line 3"),
        (CLEAN.replace("label", "label,kin"), "two columns both mean 'label'"),
        (CLEAN.replace("label", "match") + "d.jpg,e.jpg,1", "'match'.* looks like labels"),
        (CLEAN.replace(",1", ",0"), "no kin pairs"),
        ("parent,child,fold\na.jpg,b.jpg,first", "line 2: fold is 'first'"),
    ],
)
def test_an_ambiguous_list_gets_a_message_with_its_cause(text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


def test_kin_pairs_get_negatives_across_families_and_can_be_exported():
    rows = [f"p{i}.jpg,c{i}.jpg,=Name {i // 3}" for i in range(45)]
    with pytest.warns(UserWarning, match="45 non-kin pairs were drawn"):
        data = load("\n".join(["parent,child,family", *rows]))
    assert all(int(a[1:-4]) // 3 != int(b[1:-4]) // 3 for a, b, y in listed(data) if not y)
    assert_families_apart(data.X, data.cv)
    Path("out").mkdir()
    data.relation = np.full(90, "=1+1")
    save_pairs(data, "out/all.csv")
    assert ",'=1+1," in Path("out/all.csv").read_text("utf-8")
    again = load_pairs("out/all.csv")
    assert listed(again) == listed(data)
    assert_array_equal(again.fold, data.fold)
    assert_array_equal(again.X.families, data.X.families)


def test_given_folds_are_tested_and_lose_training_relatives():
    rows = [f"p{i}.jpg,c{i}.jpg,{i % 3}" for i in range(12)] + ["p0.jpg,sibling.jpg,1"]
    data = load("\n".join(["parent,child,fold", *rows]))
    assert [set(data.fold[test]) for _, test in data.cv] == [{0}, {1}, {2}]
    assert_families_apart(data.X, data.cv)


def test_all_against_all_lists_still_leave_pairs_to_train_on():
    rows = [f"p{a}.jpg,c{b}.jpg,{int(a == b)}" for a in range(30) for b in range(30)]
    data = load("\n".join(["parent,child,label", *rows]))
    assert_families_apart(data.X, data.cv)
    assert [data.y[train].sum() for train, _ in data.cv] == [24] * 5
    assert (data.fold[data.y == 1] > 0).all()


def touch(*names):
    for name in names:
        Path("album", name).parent.mkdir(parents=True, exist_ok=True)
        Path("album", name).touch()


def test_a_folder_of_families_pairs_by_role_or_else_everyone():
    touch("Kim/Father.JPG", "Kim/mother 1.png", "Kim/son/a.jpg", "Kim/Thumbs.db", ".DS_Store")
    touch("Lee/anna/1.jpg", "Lee/anna/2.jpg", "Lee/jason.jpg", "Lee/._jason.jpg")
    assert [row[:2] for row in listed(load_pairs("album"), "album") if row[2]] == [
        ("Kim/Father.JPG", "Kim/son/a.jpg"),
        ("Kim/mother 1.png", "Kim/son/a.jpg"),
        ("Lee/anna/1.jpg", "Lee/jason.jpg"),
        ("Lee/anna/2.jpg", "Lee/jason.jpg"),
    ]
    touch("Kim/holiday.jpg")
    with pytest.raises(ValueError, match=r"holiday\.jpg names no role"):
        load_pairs("album")
