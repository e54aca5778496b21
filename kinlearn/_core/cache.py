"""Recent results for faces, keyed by content so that none can go stale."""

import os
import threading
from collections import OrderedDict
from collections.abc import Hashable
from itertools import count

from .typing import Array

_ROW_OVERHEAD = 400
_MIN_BLOCKS = 16


class RowCache:
    """Rows that are found one by one, but stored and dropped in blocks.

    One large allocation takes a fraction of the page faults of many small ones.
    """

    def __init__(self) -> None:
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._blocks: OrderedDict[int, tuple[list[Hashable], Array]] = OrderedDict()
        self._numbers = count()
        self._lock = threading.Lock()
        self.n_bytes = 0

    def get(self, keys: list[Hashable]) -> dict[int, Array]:
        """Return the rows that are known, by their position in ``keys``. Do not change them."""
        with self._lock:
            found = {i: place for i, place in enumerate(map(self._places.get, keys)) if place}
            for number in {number for number, _ in found.values()}:
                self._blocks.move_to_end(number)
            return {i: self._blocks[number][1][row] for i, (number, row) in found.items()}

    def put(self, keys: list[Hashable], values: Array, rows: list[int]) -> None:
        """Copy these rows of ``values``, and drop the least recently used beyond the limit."""
        limit = float(os.environ.get("KINLEARN_CACHE_MB", "2048")) * 2**20
        row_bytes = values[0].nbytes + _ROW_OVERHEAD
        if not (step := int(limit / _MIN_BLOCKS // row_bytes)):
            return
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            names, block = [keys[i] for i in part], values.take(part, axis=0)
            with self._lock:
                number = next(self._numbers)
                self._blocks[number] = names, block
                self._places.update({key: (number, row) for row, key in enumerate(names)})
                self.n_bytes += row_bytes * len(part)
                while self.n_bytes > limit:
                    self._drop_oldest()

    def _drop_oldest(self) -> None:
        number, (keys, block) = self._blocks.popitem(last=False)
        self.n_bytes -= block.nbytes + _ROW_OVERHEAD * len(keys)
        for row, key in enumerate(keys):
            if self._places.get(key) == (number, row):  # A later block may hold the key too.
                del self._places[key]

    def clear(self) -> None:
        with self._lock:
            self._places.clear()
            self._blocks.clear()
            self.n_bytes = 0


cache = RowCache()
