"""Getting pretrained files, from a folder and from a hub on this machine."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from kinlearn._networks.files import PINS, pinned_path

YUNET = PINS["yunet"]
FETCH = "from kinlearn._networks.files import pinned_path; print(pinned_path('yunet'))"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.add(self.path)
        is_known = self.path == f"/{YUNET.repository}/resolve/main/{YUNET.hub_name}"
        self.send_response(200 if is_known else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", f'"{YUNET.sha256}"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.content, server.asked = pinned_path("yunet").read_bytes(), set()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def python(code, hub=None):
    """Run with an empty folder and cache, and with this hub or none."""
    settings = {
        "KINLEARN_MODELS": "my models",
        "HF_HUB_CACHE": str(Path("cache").absolute()),
        "HF_HUB_OFFLINE": "0" if hub else "1",
        "NO_PROXY": "127.0.0.1",
        **({"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"} if hub else {}),
    }
    command = [sys.executable, "-c", code]
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("TELEMETRY")}
    inherited["ORT_DISABLE_TELEMETRY"] = "1"
    return subprocess.run(command, env=inherited | settings, capture_output=True, text=True)


def test_a_file_is_downloaded_once(hub):
    first = python(FETCH, hub)
    assert Path(first.stdout.strip()).read_bytes() == hub.content, first.stderr
    assert python(FETCH).stdout == first.stdout
    assert [path for path in hub.asked if YUNET.repository not in path] == []


def test_a_damaged_download_is_refused_and_trying_again_mends_it(hub):
    hub.content = hub.content[::-1]
    assert f"SHA-256 should be {YUNET.sha256}" in python(FETCH, hub).stderr
    hub.content = hub.content[::-1]
    assert Path(python(FETCH, hub).stdout.strip()).read_bytes() == hub.content


def test_the_runtime_leaves_no_identifier_in_any_worker():
    """It runs without a network, since a failure would contact the runtime's maker."""
    offline = ["unshare", "-n", "env", "-u", "ORT_DISABLE_TELEMETRY"]
    if not shutil.which("unshare") or subprocess.run([*offline, "true"]).returncode:
        pytest.skip("needs a network namespace")
    code = (
        "from joblib import parallel_config; from skimage.data import astronaut, camera;"
        "from kinlearn.preprocessing import FaceCropper\n"
        "with parallel_config('loky'): FaceCropper(n_jobs=2).transform([astronaut(), camera()])"
    )
    Path("models").mkdir()
    shutil.copy(pinned_path("yunet"), Path("models", YUNET.local_name))
    home = Path("home").absolute()
    home.mkdir()
    settings = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "KINLEARN_MODELS": "models"}
    subprocess.run([*offline, sys.executable, "-c", code], env=os.environ | settings, check=True)
    assert list(home.iterdir()) == []


def test_a_users_own_choice_of_telemetry_stands(hub):
    variable = "HF_HUB_DISABLE_TELEMETRY"
    code = f"import os; os.environ['{variable}'] = '0'\n{FETCH}\nprint(os.environ['{variable}'])"
    assert python(code, hub).stdout.split()[-1] == "0"


def test_a_damaged_file_in_the_folder_is_refused(monkeypatch):
    Path(YUNET.local_name).write_bytes(b"half")
    monkeypatch.setenv("KINLEARN_MODELS", ".")
    with pytest.raises(OSError, match="is damaged"):
        pinned_path("yunet")


def test_offline_the_error_names_the_file_the_folder_and_a_way_on():
    error = python(FETCH).stderr.splitlines()[-1]
    assert all(part in error for part in (YUNET.local_name, "my models", "--detector cascade"))


def test_the_default_benchmark_given_eyes_and_the_cascade_need_no_download():
    done = python(
        "from skimage.data import astronaut; from kinlearn._cli import main;"
        "from kinlearn.preprocessing import FaceCropper; assert main(['benchmark']) == 0;"
        "FaceCropper().crop(astronaut(), [203, 101, 247, 104]);"
        "FaceCropper(detector='cascade').transform([astronaut()[:256, 100:400]])"
    )
    assert done.returncode == 0, done.stderr
