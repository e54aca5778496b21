"""Running jobs on workers, and handing a number of workers down to the steps inside a model."""

import atexit
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from joblib import effective_n_jobs
from threadpoolctl import threadpool_limits

_Result = TypeVar("_Result")

_offered: ContextVar[int | None] = ContextVar("workers", default=None)
_running: set[threading.Event] = set()
_exiting = threading.Event()


@contextmanager
def using_workers(n_jobs: int | None) -> Iterator[None]:
    """Offer workers to each image step that sets no ``n_jobs`` of its own."""
    token = _offered.set(workers(n_jobs))
    try:
        yield
    finally:
        _offered.reset(token)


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


def _job(function: Callable[..., _Result], arguments: Iterable[object]) -> _Result:
    _running.add(ended := threading.Event())
    try:
        if _exiting.is_set():
            raise RuntimeError("The program is ending.")
        return function(*arguments)
    finally:
        _running.discard(ended)
        ended.set()


def run_jobs(
    function: Callable[..., _Result],
    jobs: Iterable[Iterable[object]],
    n_jobs: int | None,
    **options: object,
) -> Iterator[_Result]:
    """Yield ``function(*job)`` for each job in turn. The options are ``joblib.Parallel``'s."""
    from sklearn.utils.parallel import Parallel, delayed

    _wait_for_jobs_at_exit()
    parallel = Parallel(n_jobs, return_as="generator", **options)
    return parallel(delayed(_job)(function, job) for job in jobs)
