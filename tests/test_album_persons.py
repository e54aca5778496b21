"""From photos to persons: grouping, names, and the scores between persons."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageOps
from skimage.data import astronaut, camera, coffee
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from kinlearn import load_pretrained, make_verifier, read_album, score_persons
from kinlearn._faces.cache import cache
from kinlearn._tasks import grouping, scanning
from kinlearn._tasks.triples import closer_parent
from kinlearn._utils.arrays import unit_length

from .helpers import photo_of

RDF = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
 xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/"
 xmlns:stArea="http://ns.adobe.com/xmp/sType/Area#"
 xmlns:MPReg="http://ns.microsoft.com/photo/1.2/t/Region#"><rdf:Bag>{}</rdf:Bag>
</rdf:Description></rdf:RDF></x:xmpmeta>"""
REGIONS = {
    "attributes": """<rdf:li><rdf:Description mwg-rs:Name="{name}" mwg-rs:Type="Face"><mwg-rs:Area
        stArea:x="{x}" stArea:y="{y}" stArea:w="{w}" stArea:h="{h}"/></rdf:Description></rdf:li>""",
    "elements": """<rdf:li><mwg-rs:Name>{name}</mwg-rs:Name><mwg-rs:Area><stArea:x>{x}</stArea:x>
        <stArea:y>{y}</stArea:y><stArea:w>{w}</stArea:w><stArea:h>{h}</stArea:h></mwg-rs:Area>
        </rdf:li>""",
    "microsoft": '<rdf:li MPReg:PersonDisplayName="{name}" MPReg:Rectangle="{l}, {t}, {w}, {h}"/>',
}


def people(n_persons, n_faces, noise, seed):
    rng = np.random.default_rng(seed)
    who = rng.integers(n_persons, size=n_faces)
    vectors = rng.normal(size=(n_persons, 128))[who] + noise * rng.normal(size=(n_faces, 128))
    return unit_length(vectors, np.float32), who


def grouped(vectors, photos=None):
    alone = np.arange(len(vectors))
    return grouping.group_faces(vectors, alone if photos is None else photos, alone, alone < 0)


@pytest.mark.parametrize("seed", range(3))
def test_grouping_is_average_linkage(seed):
    vectors, _ = people(12, 150, 1.4, seed)
    reference = AgglomerativeClustering(
        None, metric="cosine", linkage="average", distance_threshold=1 - grouping._SAME_PERSON
    )
    assert adjusted_rand_score(grouped(vectors), reference.fit_predict(vectors)) == 1


def test_an_album_clustered_in_parts_has_the_same_persons(monkeypatch):
    monkeypatch.setattr(grouping, "_GROUPS_AT_ONCE", 40)
    vectors, who = people(5, 400, 0.7, 0)
    assert adjusted_rand_score(grouped(vectors), who) == 1


@pytest.mark.parametrize("seed", range(3))
def test_two_faces_of_one_photo_are_never_one_person(seed):
    vectors, _ = people(3, 60, 0.3, seed)
    photos = np.arange(60) // 3
    labels = grouped(vectors, photos)
    assert len(set(zip(photos, labels, strict=True))) == 60
    assert labels.max() < 12


def test_the_closer_parent_must_hold_across_photos():
    noise = np.random.default_rng(0).normal(size=(2, 6, 6))
    assert closer_parent(*noise) is None
    assert closer_parent(noise[0] + 3, noise[1]) == 0
    assert closer_parent(noise[0], noise[1] + 3) == 1
    assert closer_parent(np.full((6, 6), 3.0), np.zeros((6, 6))) is None  # Copies of one photo.


@pytest.fixture(scope="module")
def model():
    return load_pretrained()


@pytest.fixture
def folder():
    Path("photos").mkdir()
    pictures = astronaut(), astronaut()[:, ::-1], camera(), coffee()[::2, ::2]
    for name, picture in zip(("a", "b", "c", "cup"), pictures, strict=True):
        Image.fromarray(picture).save(f"photos/{name}.png")
    return "photos"


def test_persons_are_scored_on_all_their_photos(model, folder):
    album = read_album(model, folder)
    assert album.persons.tolist() == [0, 0, 1]
    assert [Path(name).name for name in album.left_out] == ["cup.png"]
    expected = score_persons(model, [album.faces[:2]], [album.faces[2:]])
    assert_allclose(album.log_odds[[0, 1], [1, 0]], expected[0], atol=1e-4)


@pytest.mark.parametrize(
    ("names", "persons", "called"),
    [
        ({"b.png": "Eileen"}, [0, 0, 1], ["Eileen", "Person 1"]),
        ({"a.png": "Ann", "b.png": "Bea"}, [0, 1, 2], ["Ann", "Bea", "Person 1"]),
        ({"a.png": "Ann", "b.png": "ann ", "c.png": "Ann"}, [0, 0, 0], ["Ann"]),
        ({"photos\\a.png": "-", "c.png": "Person 1"}, [-1, 0, 1], ["Person 2", "Person 1"]),
    ],
)
def test_names_outrank_the_clustering(model, folder, names, persons, called):
    album = read_album(model, folder, names=names)
    assert (album.persons.tolist(), album.names) == (persons, called)
    album.to_csv("people.csv")
    again = read_album(model, folder, names="people.csv")
    assert (again.persons.tolist(), again.names) == (persons, called)


def test_a_list_of_names_reads_as_spreadsheets_save_it_and_stays_text(model, folder):
    read_album(model, folder, names={"c.png": "=1+1"}).to_csv("people.csv")
    assert "'=1+1" in Path("people.csv").read_text("utf-8")
    assert read_album(model, folder, names="people.csv").names[1] == "=1+1"
    Path("people.csv").write_text("Our album\r\n\r\nName;Face\r\n김 Zoë;a.png\r\n", "utf-16")
    assert read_album(model, folder, names="people.csv").names[0] == "김 Zoë"
    with pytest.warns(UserWarning, match="not in the album: gone.png"):
        read_album(model, folder, names={"gone.png": "Ann"})
    Path("people.csv").write_text("face,name\na.png,Ann\na.png,Bea\n")
    with pytest.raises(ValueError, match="both 'Ann' and 'Bea'"):
        read_album(model, folder, names="people.csv")


def tagged(faces, orientation, form):
    """A photo of two faces as a camera stores it, with XMP that names them on those pixels."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation

    def stored(upright):
        undone = Image.Exif()
        undone[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
        upright.info["exif"] = undone.tobytes()
        return ImageOps.exif_transpose(upright)

    photo, items = stored(photo_of(*faces.X.faces[:2])), ""
    for name, left in (("Zoë", 60), ("Bea", 210)):
        mask = Image.new("L", (480, 360))
        mask.paste(255, (left, 100, left + 110, 210))
        corners = np.reshape(stored(mask).getbbox(), (2, 2)) / photo.size
        values = [*corners.mean(axis=0), *np.ptp(corners, axis=0), *corners[0]]
        items += REGIONS[form].format(name=name, **dict(zip("xywhlt", values, strict=True)))
    return photo, exif, RDF.format(items).encode()


@pytest.mark.parametrize(("orientation", "form"), [(n, [*REGIONS][n % 3]) for n in range(1, 9)])
def test_names_in_a_photos_xmp_find_their_faces(model, faces, orientation, form):
    photo, exif, xmp = tagged(faces, orientation, form)
    photo.save("a.jpg", exif=exif, xmp=xmp)
    before = Path("a.jpg").read_bytes()
    assert read_album(model, "a.jpg").names == ["Zoë", "Bea"]
    assert Path("a.jpg").read_bytes() == before


@pytest.mark.parametrize("sidecar", ["a.jpg.xmp", "a.xmp"])
def test_a_sidecar_outranks_the_photo_and_the_list_outranks_both(model, faces, sidecar):
    photo, exif, xmp = tagged(faces, 6, "attributes")
    photo.save("a.jpg", exif=exif, xmp=xmp)
    Path(sidecar).write_bytes(xmp.replace(b"Bea", b"Cy"))
    album = read_album(model, ".", names={"a.jpg#1": "Di"})
    assert (album.names, album.left_out) == (["Di", "Cy"], {})
    Path(sidecar).write_bytes(xmp[:100])
    with pytest.warns(UserWarning, match="XMP of a.jpg"):
        assert len(read_album(model, "a.jpg").names) == 2


def test_a_second_run_encodes_only_what_is_new(model, folder, monkeypatch):
    monkeypatch.setenv("KINLEARN_CACHE_DIR", "cache")
    cache.clear()
    first = read_album(model, folder)
    cache.clear()
    monkeypatch.setattr("onnxruntime.InferenceSession.run", lambda *_: pytest.fail("It ran."))
    assert_allclose(read_album(model, folder, names={"a.png": "Ann"}).log_odds, first.log_odds)


def test_an_album_without_faces_or_past_the_limit_is_refused(model, folder, monkeypatch):
    Path("empty").mkdir()
    with pytest.raises(ValueError, match="holds no photo"):
        read_album(model, "empty")
    with pytest.raises(ValueError, match=r"no face that can be judged: .*cup.png"):
        read_album(model, "photos/cup.png")
    monkeypatch.setattr(scanning, "MAX_PHOTOS", 3)
    with pytest.raises(ValueError, match="up to 3 photos"):
        read_album(model, folder)


def test_the_likeliest_parents_resemble_the_child_and_not_each_other(faces):
    model = make_verifier("ssml-hog").fit(faces.X, faces.y)
    album = read_album(model, faces.X.faces[:4], cropped=True)
    assert_array_equal(album.persons, range(4))
    # The persons 1 and 3 are siblings, and 0 and 2 are their parents.
    album.log_odds = np.array([[0, 2, -3, 1], [2, 0, 2, 4], [-3, 2, 0, 1], [1, 4, 1, 0]], float)
    first, second, log_odds = album.parents("Person 2")[0]
    chance = (1 + np.exp(-2)) ** -2 / (1 + np.exp(-3))
    assert ({first, second}, log_odds) == ({0, 2}, pytest.approx(np.log(chance / (1 - chance))))
    with pytest.raises(ValueError, match="no person 'Ann'"):
        album.parents("Ann")
