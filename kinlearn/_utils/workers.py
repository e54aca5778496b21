"""Running long jobs: their workers and progress bars, which are handed down to a model's steps."""

import atexit
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, Token
from functools import cache

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

_offered: ContextVar[int | None] = ContextVar("workers", default=None)
_running: set[threading.Event] = set()
_exiting = threading.Event()
_BAR = "{l_bar}{bar}| {elapsed}<{remaining}"
_wanted = ContextVar("progress", default=False)


def using_workers(n_jobs: int | None) -> Token[int | None]:
    """Within a ``with``, offer workers to each image step that sets no ``n_jobs`` of its own."""
    return _offered.set(workers(n_jobs))


def workers(n_jobs: int | None) -> int | None:
    return _offered.get() if n_jobs is None else n_jobs


def on_one_thread(api: str | None = None) -> AbstractContextManager[object]:
    """Keep "blas", or OpenMP too, on one thread. That is process-wide, so only the main one may.

    After each small product, their idle threads spin on the cores that other threads need.
    """
    is_main = threading.current_thread() is threading.main_thread()
    return threadpool_limits(1, api) if is_main else nullcontext()


def beside_workers(n_jobs: int | None) -> AbstractContextManager[object]:
    return on_one_thread("blas") if effective_n_jobs(workers(n_jobs)) > 1 else nullcontext()


@cache
def _wait_for_jobs_at_exit() -> None:
    """After Ctrl-C, a thread that returns from C++ into a dying interpreter would abort it."""

    @atexit.register
    def wait() -> None:
        _exiting.set()
        for ended in _running.copy():
            ended.wait()


def _job[Result](function: Callable[..., Result], arguments: Iterable[object]) -> Result:
    _running.add(ended := threading.Event())
    try:
        if _exiting.is_set():
            raise RuntimeError("The program is ending.")
        return function(*arguments)
    finally:
        _running.discard(ended)
        ended.set()


def run_jobs[Result](
    function: Callable[..., Result],
    jobs: Iterable[Iterable[object]],
    n_jobs: int | None,
    **options: object,
) -> Iterator[Result]:
    """Yield ``function(*job)`` for each job in turn. The options are ``joblib.Parallel``'s."""
    _wait_for_jobs_at_exit()
    parallel = Parallel(n_jobs, return_as="generator", **options)
    return parallel(delayed(_job)(function, job) for job in jobs)


def showing_progress(wanted: bool = True) -> Token[bool]:
    """Within a ``with``, let a loop show a bar once it has taken a while."""
    return _wanted.set(wanted or _wanted.get())


def tracked[Item](items: Iterable[Item], label: str, total: int) -> Iterable[Item]:
    if not _wanted.get():
        return items
    delay, interval = (2, 0.1) if sys.stderr.isatty() else (15, 15)  # A log keeps every update.
    return tqdm(
        items, label, total, leave=False, delay=delay, mininterval=interval, bar_format=_BAR
    )
