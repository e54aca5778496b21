"""Measuring time and memory."""

import os
import time
import tracemalloc

from kinlearn._faces.cache import cache


def default_environment():
    """Return the environment in which a command may use all the cores, as it does for users."""
    return {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}


def seconds(job, repeats=3):
    """Return the shortest of some runs, each with an empty descriptor cache."""
    times = []
    for _ in range(repeats):
        cache.clear()
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(job):
    """Return the most that Python and NumPy hold beyond the job's input, in a run of its own."""
    cache.clear()
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 2**20:,.0f} MB"


def duration(value):
    return f"{value:.1f} s" if value >= 1 else f"{1000 * value:.{0 if value >= 0.01 else 1}f} ms"
