"""Albums, made of RFIW's validation families: their persons, search, folders, and scale."""

import resource
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from common import main
from scipy.stats import ortho_group
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

from kinlearn import load_pretrained, score_triples, search_album
from kinlearn._pairs.families import label_codes
from kinlearn._tasks.album import Album, _names_in_photos
from kinlearn._tasks.grouping import find_strays
from kinlearn._tasks.scanning import Scan, Scanner
from kinlearn.datasets import load_rfiw

FAMILIES_PER_ALBUM, PROBES_PER_ALBUM, COPIES = 5, 8, 8
MODEL = load_pretrained()
SCANNER = Scanner(MODEL, cropped=True)


@cache
def validation():
    """Return the faces' paths, their scan, each one's person and photo, and the kin persons."""
    data = load_rfiw("validation")
    paths = np.asarray(data.paths, dtype=object)
    scan = SCANNER.scan(paths, {}, thumbnails=True)
    # A face's name starts with that of the photo from which it was cut, within its family.
    photos = [f"{Path(p).parts[-3]}/{Path(p).name.split('_')[0]}" for p in paths]
    links = {frozenset(pair) for pair in data.persons[data.X.index[data.kin]]}
    return paths, scan, data.persons, label_codes(photos), links


def part(scan, rows):
    faces, thumbnails = ([items[row] for row in rows] for items in (scan.faces, scan.thumbnails))
    places = np.arange(len(rows)), scan.sizes[rows]
    return Scan(faces, *places, scan.templates[rows], scan.identities[rows], thumbnails, [])


def family_of(persons):
    return np.array([person.split("/")[0] for person in persons])


def albums():
    family = family_of(validation()[2])
    order = np.random.default_rng(0).permutation(np.unique(family))
    for chosen in np.array_split(order, len(order) // FAMILIES_PER_ALBUM):
        yield np.flatnonzero(np.isin(family, chosen))


def b_cubed(truth, found):
    counts = contingency_matrix(truth, found)
    return [(counts**2 / counts.sum(axis, keepdims=True)).sum() / len(truth) for axis in (0, 1)]


def pair_labels(persons, links):
    """Return 1 for listed relatives, 0 for persons of two families, and -1 for the others."""
    family = family_of(persons)
    listed = np.array([[frozenset((a, b)) in links for b in persons] for a in persons])
    return np.where(listed, 1, np.where(family[:, None] != family, 0, -1))


def grouping():
    _, scan, persons, photos, links = validation()
    quality, scored = [], defaultdict(list)
    for rows in albums():
        for kind, named in (("grouped", {}), ("named", dict(enumerate(persons[rows])))):
            album = Album(part(scan, rows), photos[rows], named, SCANNER.model.scorer, {})
            counts = contingency_matrix(album.persons, persons[rows])
            labels = pair_labels(np.unique(persons[rows])[counts.argmax(axis=1)], links)
            scored[kind].append((labels[labels >= 0], album.log_odds[labels >= 0]))
            quality += [] if named else [b_cubed(persons[rows], album.persons)]
    precision, recall = np.mean(quality, axis=0)
    yield "Persons: B-cubed precision", precision
    yield "Persons: B-cubed recall", recall
    for kind, found in scored.items():
        kin, log_odds = map(np.concatenate, zip(*found, strict=True))
        yield f"Relatives against strangers, persons as {kind}: AUC", roc_auc_score(kin, log_odds)
        yield f"The same, as {kind}: relatives called kin", np.mean(log_odds[kin == 1] > 0)
        yield f"The same, as {kind}: strangers called kin", np.mean(log_odds[kin == 0] > 0)


def searching():
    paths, _, persons, _, links = validation()
    person_of = dict(zip(map(str, paths), persons, strict=True))
    rng, listed, related = np.random.default_rng(0), [], []
    for rows in albums():
        for probe in rng.choice(rows, PROBES_PER_ALBUM, replace=False):
            found = search_album(MODEL, paths[probe], paths[rows], 5, cropped=True).matches
            others = list({person_of[match.name] for match in found} - {persons[probe]})
            listed.append(any({persons[probe], other} in links for other in others))
            related.append(family_of([persons[probe]])[0] in family_of(others).tolist())
    yield "Search: the first five hold one of the probe's family", np.mean(related)
    yield "Search: the first five hold a listed relative", np.mean(listed)


def folders():
    """Relatives as folders, of which the command leaves out strays, and with a stranger added."""
    _, scan, persons, _, links = validation()
    rng, scorer, found = np.random.default_rng(0), SCANNER.model.scorer, defaultdict(list)
    for pair in sorted(map(sorted, links)):
        rows = [np.flatnonzero(persons == person) for person in pair]
        single = SCANNER.model.compare(*(scan.templates[own] for own in rows))
        first, second = (scan.identities[own] for own in rows)
        strays = find_strays(first, [second])[0], find_strays(second, [first])[0]
        kept = np.delete(np.delete(single, strays[0], axis=0), strays[1], axis=1)
        found["relatives called one person, from single photos"].append(
            scorer.same_person(single).mean()
        )
        found["relatives called one person, from folders"].append(scorer.same_person(kept.mean()))
        found["right photos left out"].append(sum(map(len, strays)) / (len(first) + len(second)))
        if len(first) > 1:
            stranger = rng.choice(np.flatnonzero(~np.isin(persons, pair)))
            for kind, row in (("anyone else's", stranger), ("the relative's", rows[1][0])):
                mixed = np.vstack([first, scan.identities[row]])
                found[f"{kind} photo left out"].append(
                    len(first) in find_strays(mixed, [second])[0]
                )
    yield from ((f"Folders: {name}", np.mean(values)) for name, values in found.items())


def triples():
    data = load_rfiw("validation", triples=True)
    (father, child), (mother, _) = data.X.faces[data.X.index[data.triples.T]].transpose(0, 2, 1)
    called = score_triples(MODEL, father, mother, child, cropped=True) > 0
    is_true = data.kin[data.triples[:, 0]]
    yield "Triples of single photos: accuracy", np.mean(called == is_true)
    yield "The same: true children accepted", called[is_true].mean()
    yield "The same: others accepted", called[~is_true].mean()


def album_accuracy():
    figures = (*grouping(), *searching(), *folders(), *triples())
    return ["Measure", "Percent"], [[name, f"{100 * value:.1f}"] for name, value in figures]


def album_scale():
    """All the faces, eight times over. Each copy's identities are rotated, as other persons'."""
    paths, scan, _, photos, _ = validation()
    turns = ortho_group.rvs(scan.identities.shape[1], COPIES, random_state=0).astype(np.float32)
    large = part(scan, np.tile(np.arange(len(paths)), COPIES))
    large = large._replace(identities=np.vstack(scan.identities @ turns))
    photos = np.concatenate([photos + copy * len(paths) for copy in range(COPIES)])
    start = time.process_time()
    named = _names_in_photos(large, np.tile(paths, COPIES))
    album = Album(large, photos, named, SCANNER.model.scorer, {})
    with tempfile.TemporaryDirectory() as folder:
        album.to_html(page := Path(folder, "album.html"))
        seconds, size = time.process_time() - start, page.stat().st_size
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    row = [f"{len(photos):,}", f"{len(album.names):,}", f"{seconds:.0f} s", f"{memory:.1f} GB"]
    headers = ["Faces", "Persons", "Time on one core", "Peak memory", "Page"]
    return headers, [[*row, f"{size / 1e6:.0f} MB"]]


if __name__ == "__main__":
    main(__doc__, [album_scale, album_accuracy])
