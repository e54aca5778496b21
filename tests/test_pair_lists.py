import unicodedata
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kinlearn._tasks.questions import answer_text, read_questions
from kinlearn.datasets import load_fiw, load_pairs, save_pairs

from .helpers import assert_families_apart, link

CLEAN = "parent,child,label\nfam/mère 1.JPG,fam/b.jpg,1\nfam/mère 1.JPG,c.jpg,0\n"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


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
        ("a.jpg b.jpg 1\nmy a.jpg c.jpg 0", "line 2: spaces divide it into 4"),
        ("1,a.jpg,b.jpg,1\n1,a.jpg,c.jpg,0", "meaning of column 4 is unclear"),
        ("img_pair,is_related\na.jpg,1", "line 2: pair is 'a.jpg'"),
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
    assert data.notes[0].startswith("720 of 870 non-kin pairs join the families of two folds")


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


def kin_names(folder="album"):
    return {row[:2] for row in listed(load_pairs(folder), folder) if row[2]}


def test_housekeeping_and_loops_are_left_out_and_other_files_are_named():
    touch("a/1.jpg", "a/2.jpg", "a/@eaDir/1.jpg/THUMB.jpg", "#recycle/1.jpg", "#recycle/2.jpg")
    touch("b/@anna.jpg", "b/2.jpg", "b/scan.pdf", "b/desktop.ini", "loose.jpg")
    link("album/a/up", "..")
    link("album/all", ".")
    with pytest.warns(UserWarning, match=r"2 files .* left out: loose\.jpg, b.scan\.pdf"):
        assert kin_names() == {("a/1.jpg", "a/2.jpg"), ("b/2.jpg", "b/@anna.jpg")}


@pytest.mark.parametrize(
    "name",
    [
        "daughter-in-law",
        "MotherInLaw",
        "step_mother 2",
        "Stepson",
        "wife",
        "son's husband",
        "godmother",
    ],
)
def test_in_laws_and_step_relatives_are_nobodys_kin(name):
    touch("a/father.jpg", "a/son.jpg", f"a/{name}.jpg")
    touch("b/Martin Law.jpg", "b/Stephen.jpg", f"b/{name}/1.jpg")
    with pytest.warns(UserWarning, match="2 files have no sure blood relative"):
        assert kin_names() == {("a/father.jpg", "a/son.jpg"), ("b/Martin Law.jpg", "b/Stephen.jpg")}


def test_one_large_album_does_not_outweigh_the_other_families():
    touch(*(f"{i}/{j}.jpg" for i in range(200) for j in range(70 if i == 0 else 2)))
    with pytest.warns(UserWarning, match="2,393 of 2,614 pairs were left out"):
        data = load_pairs("album")
    assert np.bincount(data.X.families[data.X.index[:, 0]]).max() <= 0.1 * len(data.y)
    assert [len(test) for _, test in data.cv] == pytest.approx([88] * 5, abs=4)
    assert load_pairs("album", balance=False).y.sum() == 2614


def test_every_dealt_fold_holds_both_classes_and_the_notes_say_how():
    rows = [f"p{i}.jpg,c{i}.jpg,1" for i in range(40)] + ["p0.jpg,c1.jpg,0"]
    with pytest.warns(UserWarning, match="40 non-kin pairs were drawn.* folds that had none"):
        data = load("\n".join(rows))
    assert all(set(data.y[side]) == {0, 1} for split in data.cv for side in split)
    assert_families_apart(data.X, data.cv)


@pytest.mark.parametrize(
    "text",
    [
        "a-1.jpg,b.jpg,1\na-1.jpg,c.jpg,0",
        "a-1.jpg  b.jpg\t1 \na-1.jpg c.jpg 0",
        "A parent and a child in each row\nparent child kin\na-1.jpg b.jpg 1\na-1.jpg c.jpg 0",
        "0 a-1.jpg b.jpg fs 1\n1 a-1.jpg c.jpg fs 0",
        "1,a-1.jpg,b.jpg\n0,a-1.jpg,c.jpg",
        "img_pair,is_related\na-1.jpg-b.jpg,1\na-1.jpg-c.jpg,0",
        "index,p1,p2,ptype,label\n0,a-1.jpg,b.jpg,fs,1\n1,a-1.jpg,c.jpg,fs,0",
    ],
)
def test_the_fields_own_forms(text):
    assert listed(load(text)) == [("a-1.jpg", "b.jpg", 1), ("a-1.jpg", "c.jpg", 0)]


def test_a_workbook_reads_as_its_csv():
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Only notes"])
    sheet = book.create_sheet()
    for row in [["My family"], [], ["Parent", "Child", "Kin"], *EXPECTED]:
        sheet.append(row)
    sheet["C4"] = True
    sheet.merge_cells("A4:A5")
    book.save("list.xlsx")
    assert listed(load_pairs("list.xlsx")) == EXPECTED
    book.copy_worksheet(sheet)
    book.save("list.xlsx")
    with pytest.raises(ValueError, match="2 sheets of pairs"):
        load_pairs("list.xlsx")
    Path("list.xlsx").write_text(CLEAN)
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        load_pairs("list.xlsx")


def test_a_list_of_triples_gives_two_pairs_for_each():
    data = load("father,mother,child,label\nf.jpg,m.jpg,c.jpg,1\nf.jpg,m.jpg,x.jpg,0")
    assert [listed(data)[row] for row in data.triples[1]] == [
        ("f.jpg", "x.jpg", 0),
        ("m.jpg", "x.jpg", 0),
    ]


@pytest.mark.parametrize("loader", [load_pairs, partial(load_fiw, root=".")])
def test_a_pair_labelled_both_ways_gets_one_treatment(loader):
    rows = ["a.jpg,b.jpg,1", "b.jpg,a.jpg,0"]
    Path("list.csv").write_text("\n".join(rows))
    with pytest.raises(ValueError, match="kin on line 1 and as non-kin on line 2"):
        loader("list.csv")
    rows += [f"p{i}.jpg,c{i ^ j}.jpg,{1 - j}" for i in range(600) for j in (0, 1)]
    Path("list.csv").write_text("\n".join(rows))
    assert "labels 1 pairs both ways" in loader("list.csv").notes[0]


def test_paths_lead_where_the_system_would_go_and_survive_saving():
    Path("real/lists").mkdir(parents=True)
    link("link", "real/lists")
    names = ["a\r[1].jpg", "=b\n*.jpg", "c.jpg"]
    rows = [f'"../{names[0]}","../{name}",{y},-x' for name, y in zip(names[1:], "10", strict=True)]
    Path("link/in.csv").write_text("\n".join(["parent,child,label,relation", *rows]), newline="")
    data = load_pairs("link/in.csv")
    save_pairs(data, "link/out.csv")
    for found in (data, load_pairs("link/out.csv")):
        assert found.paths.tolist() == [str(Path("real", name).absolute()) for name in names]
        assert set(found.relation) == {"-x"}


def test_huge_names_and_fold_counts_are_refused():
    with pytest.raises(ValueError, match=r"line 2: relation is 'x+\.\.\.', not a name of at most"):
        load(f"parent,child,relation\na.jpg,b.jpg,{'x' * 100_000}")
    rows = (f"p{i}.jpg,c{i}.jpg,{i % 2},{i}" for i in range(5000))
    with pytest.raises(ValueError, match="5,000 folds, above the limit"):
        load("\n".join(["parent,child,label,fold", *rows]))


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        (
            "parent,child,label\n=a.jpg,b.jpg,\nb.jpg,c.jpg,1",
            "parent,child,probability,kin\n'=a.jpg,b.jpg,0.75,True\nb.jpg,c.jpg,0.25,False\n",
        ),
        (
            "img_pair,is_related\na.jpg-b.jpg,0\nb.jpg-c.jpg,0",
            "img_pair,is_related\na.jpg-b.jpg,0.75\nb.jpg-c.jpg,0.25\n",
        ),
        ("index,p1,p2,ptype\n7,a.jpg,b.jpg,bb\n3,b.jpg,c.jpg,fs", "index,label\n7,1\n3,0\n"),
    ],
)
def test_questions_are_answered_in_their_own_form(text, answers):
    Path("list.csv").write_text(text)
    questions = read_questions("list.csv")
    assert (
        Path(questions.files[questions.file_of[questions.index[1, 1]]]) == Path("c.jpg").absolute()
    )
    assert answer_text(questions, np.array([0.75, 0.25]), {}) == answers
