"""Running a peer's job in an environment of its own, which is made on first use."""

import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"


def run_in(name, packages, job, *args):
    """Return the job's result, and its seconds without start-up. Its module must call ``serve``."""
    python = BUILD / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", BUILD / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "job.pickle")
        file.write_bytes(pickle.dumps((job.__name__, args)))
        subprocess.run([python, sys.modules[job.__module__].__file__, file], check=True)
        return pickle.loads(file.read_bytes())


def serve(jobs):
    file = Path(sys.argv[1])
    name, args = pickle.loads(file.read_bytes())
    start = time.perf_counter()
    result = jobs[name](*args)
    file.write_bytes(pickle.dumps((result, time.perf_counter() - start)))
