"""Recent results for faces, keyed by content so that none can go stale."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from itertools import count

import numpy as np
from xxhash import xxh3_64_intdigest as _checksum

from .._pairs.digests import digests, file_digest
from .._pairs.pairs import file_stamp, is_file
from .._utils.memory import check_memory
from .._utils.typing import Array
from . import disk

_LIMIT_VARIABLE, _DEFAULT_MB = "KINLEARN_CACHE_MB", 1536
_ROW_OVERHEAD = 400
_WRITTEN_AT_ONCE = 1024


class RowCache:
    """Rows that are found one by one, but stored and dropped in blocks.

    A block is not copied, so its owner may still change it. A row's checksum then no longer fits.
    """

    def __init__(self) -> None:
        self._places: dict[Hashable, tuple[int, int, int]] = {}
        self._blocks: OrderedDict[int, tuple[list[Hashable], Array]] = OrderedDict()
        self._numbers = count()
        self._lock = threading.Lock()
        self.n_bytes = 0

    def get(self, keys: list[Hashable]) -> Iterator[tuple[int, Array]]:
        """Yield the rows that are known, each with its position in ``keys``. Do not change them."""
        with self._lock:
            found = {i: place for i, place in enumerate(map(self._places.get, keys)) if place}
            held = {number: self._blocks[number][1] for number, *_ in found.values()}
            for number in held:
                self._blocks.move_to_end(number)
        for i, (number, row, checksum) in found.items():
            if _checksum(held[number][row]) == checksum:
                yield i, held[number][row]

    def put(self, keys: list[Hashable], values: Array, rows: list[int]) -> None:
        """Keep these rows of ``values``, and drop the least recently used beyond the limit."""
        limit = float(os.environ.get(_LIMIT_VARIABLE, _DEFAULT_MB)) * 2**20
        row_bytes = values[0].nbytes + _ROW_OVERHEAD
        if not (rows := sorted(rows)[: int(limit // row_bytes)]):
            return
        names, block = [keys[i] for i in rows], values if len(rows) == len(values) else values[rows]
        number = next(self._numbers)
        places = {key: (number, row, _checksum(block[row])) for row, key in enumerate(names)}
        with self._lock:
            self._blocks[number] = names, block
            self._places |= places
            self.n_bytes += row_bytes * len(rows)
            while self.n_bytes > limit:
                self._drop_oldest()

    def _drop_oldest(self) -> None:
        number, (keys, block) = self._blocks.popitem(last=False)
        self.n_bytes -= block.nbytes + _ROW_OVERHEAD * len(keys)
        for key in keys:
            if self._places.get(key, [None])[0] == number:  # A later block may hold the key too.
                del self._places[key]

    def clear(self) -> None:
        with self._lock:
            self._places.clear()
            self._blocks.clear()
            self.n_bytes = 0


cache = RowCache()


def remembered(key: Hashable, count: int, compute: Callable[[], list[Array]]) -> list[Array]:
    """Return the ``count`` arrays that ``compute`` gives, from memory if they are still there."""
    keys: list[Hashable] = [(key, i) for i in range(count)]
    if len(known := dict(cache.get(keys))) == count:
        return [array.copy() for array in known.values()]
    arrays = [np.ascontiguousarray(array) for array in compute()]
    for name, array in zip(keys, arrays, strict=True):
        cache.put([name], array[None], [0])
    return arrays


def row_index(rows: list[int]) -> slice | list[int]:
    """Index ascending rows without a copy where they are consecutive."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows


class CachedRows:
    """One row for each face in ``columns[0]``: those in the cache at once, the rest by ``add``.

    A row depends on ``key`` and on the face's entry in every column.
    """

    def __init__(self, columns: list[Array], key: Hashable) -> None:
        faces, self._fresh, self._n_written = columns[0], list[int](), 0
        listed = enumerate(faces) if faces.dtype == object else ()
        self._stamps = {i: file_stamp(face) for i, face in listed if is_file(face)}
        self._faces = faces
        names = [key] * len(faces), digests(faces, file_digest), *columns[1:]
        self._keys: list[Hashable] = list(zip(*names, strict=True))
        self.values: Array = np.empty(0)
        self.missing = list(range(len(faces)))
        for look_up in (cache.get, disk.read_rows):
            found = set()
            for place, row in look_up([self._keys[i] for i in self.missing]):
                self._shaped_for(row)[self.missing[place]] = row
                found.add(place)
            self.missing = [i for place, i in enumerate(self.missing) if place not in found]
        firsts: dict[Hashable, int] = {}
        # A face that is listed again is not computed again. This maps its row to its first one.
        self.repeats: dict[int, int] = {}
        for i in self.missing:
            if (first := firsts.setdefault(self._keys[i], i)) != i:
                self.repeats[i] = first
        self.missing = list(firsts.values())

    def _shaped_for(self, row: Array) -> Array:
        if not self.values.size:
            check_memory(
                len(self._keys) * row.nbytes,
                f"Keeping {row.size:,} numbers for each of {len(self._keys):,} faces",
                "Choose smaller features, or transform the faces in parts.",
            )
            self.values = np.empty((len(self._keys), *row.shape), row.dtype)
        return self.values

    def add(self, rows: list[int], block: Array) -> None:
        self._shaped_for(block[0])[row_index(rows)] = block
        # The result for a file that was rewritten meanwhile would pass for the old one's.
        faces, stamps = self._faces, self._stamps
        self._fresh += [i for i in rows if i not in stamps or file_stamp(faces[i]) == stamps[i]]
        if len(self._fresh) >= self._n_written + _WRITTEN_AT_ONCE:
            self._write()

    def _write(self) -> None:
        disk.write_rows((self._keys[i], self.values[i]) for i in self._fresh[self._n_written :])
        self._n_written = len(self._fresh)

    def flush(self) -> None:
        if self._fresh:
            cache.put(self._keys, self.values, self._fresh)
            self._write()
