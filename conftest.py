"""Settings shared by the tests and the doctests."""

import os

import pytest

from kinlearn._utils.extras import has_extra

os.environ.setdefault("MPLBACKEND", "agg")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Some tests load the runtime themselves.

collect_ignore_glob = ["docs/conf.py"]
if not has_extra("torch"):
    collect_ignore_glob += ["*/dsmm/*", "*/_networks/*", "*test_features_deep.py", "*test_dsmm*"]
    collect_ignore_glob += ["*getting_started.rst"]
if not has_extra("plot"):
    collect_ignore_glob += ["*_displays.py", "*_regions.py"]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
