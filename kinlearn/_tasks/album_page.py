"""What an album's page shows."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from .._reports import PAGE_SUFFIXES, data_url, write_page
from .._reports.wording import counted, in_100, percent_chance
from .._utils.arrays import count_parts, thinned
from .._utils.files import check_output
from .._utils.typing import Array, PathLike
from ..datasets._people import NOBODY
from .persons import likeliest

if TYPE_CHECKING:
    from .album import Album

_FACES_SHOWN, _RELATIVES_SHOWN, _PERSONS_MAPPED, _LINES_EACH = 6000, 5, 200, 2
_NEIGHBOURS = 5
# The map has this many places for each person, and this many columns for each row.
_ROOM, _SHAPE, _MOST_COLUMNS = 1.3, 1.3, 12


class _Person(NamedTuple):
    n_photos: int
    shown: list[tuple[int, str]]
    relatives: list[tuple[int, str, str, bool]]
    parents: tuple[int, int, str] | None


def _person(album: Album, person: int, faces: list[Array], most_shown: int) -> _Person:
    def are_only_together(other: int) -> bool:
        return len(np.unique(album._photos[np.append(faces[person], faces[other])])) == 1

    others = likeliest(album.log_odds, person, _RELATIVES_SHOWN)
    scores = album.log_odds[person, others]
    chances, strangers = (
        map(percent_chance, scores),
        map(in_100, album._calibration.rates(scores)[0]),
    )
    couples = album.parents(person)
    return _Person(
        len(faces[person]),
        [(i, data_url(album._thumbnails[i], "jpeg")) for i in thinned(faces[person], most_shown)],
        list(zip(others, chances, strangers, map(are_only_together, others), strict=True)),
        (*couples[0][:2], percent_chance(couples[0][2])) if couples else None,
    )


def _places(log_odds: Array, columns: int, lines: int) -> Array:
    """Give each person a cell of a grid, near their place in a t-SNE layout of resemblance."""
    from sklearn.manifold import TSNE

    distances = np.logaddexp(0, -(log_odds + log_odds.T) / 2) ** 0.5
    np.fill_diagonal(distances, 0)
    axes = np.zeros((2, 1))
    if len(distances) > 1:
        layout = TSNE(metric="precomputed", init="random", method="exact", random_state=0)
        layout.set_params(perplexity=min(_NEIGHBOURS, len(distances) / 2))
        axes = layout.fit_transform(distances).T
    wanted = (axes.argsort().argsort().T + 0.5) / len(distances) * (columns, lines)
    cells = np.indices((columns, lines)).reshape(2, -1).T + 0.5
    return cells[linear_sum_assignment(np.square(wanted[:, None] - cells).sum(axis=2))[1]]


def _edges(log_odds: Array, places: Array) -> list[tuple[str, float]]:
    """Return an SVG curve for each line, which bends so as to miss the persons on its way."""
    pairs = {
        (min(a, b), max(a, b))
        for a in range(len(places))
        for b in likeliest(log_odds, a, _LINES_EACH)
        if log_odds[a, b] > 0
    }
    edges = []
    for a, b in sorted(pairs):
        start, end = places[[a, b]] @ (1, 1j)
        points = start, (start + end) / 2 + 0.2j * (end - start), end
        curve = "M{} Q{} {}".format(*(f"{p.real:.2f},{p.imag:.2f}" for p in points))
        edges.append((curve, round(2 * float(expit(log_odds[a, b])) - 1, 2)))
    return edges


def write_album_page(album: Album, path: PathLike) -> None:
    check_output(path, suffixes=PAGE_SUFFIXES)
    faces = [np.flatnonzero(album.persons == person) for person in range(len(album.names))]
    sizes = np.array([len(own) for own in faces])
    most_shown = max(
        n for n in (1, *np.unique(sizes)) if np.minimum(sizes, n).sum() <= _FACES_SHOWN
    )
    mapped = album.log_odds[:_PERSONS_MAPPED, :_PERSONS_MAPPED]
    columns = min(_MOST_COLUMNS, int(np.ceil(np.sqrt(_ROOM * _SHAPE * len(mapped)))))
    lines = count_parts(int(_ROOM * len(mapped)), columns)
    places = _places(mapped, columns, lines)
    write_page(
        "album.html",
        path,
        title="Who resembles whom",
        count=counted,
        faces=[face.encode(errors="backslashreplace").decode() for face in album.faces],
        labels=album.persons.tolist(),
        names=album.names,
        nobody=NOBODY,
        ignored=[int(row) for row, name in album._named.items() if name == NOBODY],
        n_photos=len(np.unique(album._photos)),
        persons=[_person(album, person, faces, most_shown) for person in range(len(faces))],
        left_out=album.left_out,
        columns=columns,
        lines=lines,
        nodes=[(person, x, y) for person, (x, y) in enumerate(places.tolist())],
        edges=_edges(mapped, places),
    )
