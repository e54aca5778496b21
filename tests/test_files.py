"""Outputs that lose nothing, and the memory limit."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from kinlearn._utils import memory
from kinlearn._utils.files import atomic_write, check_output
from kinlearn._utils.spreadsheets import csv_text

from .helpers import on_posix


def write(path, text="new"):
    with atomic_write(path) as scratch:
        scratch.write_text(text)


@pytest.mark.parametrize("name", ["photo.JPG", "photo.jfif", "photo"])
def test_an_image_is_never_replaced(name):
    Image.new("RGB", (9, 9)).save(name, "JPEG")
    before = Path(name).read_bytes()
    with pytest.raises(FileExistsError, match="holds an image"):
        write(name)
    assert Path(name).read_bytes() == before


@on_posix
def test_a_replaced_file_keeps_its_permissions_and_its_link():
    write("model", "old")
    os.chmod("model", 0o640)
    os.symlink("model", "link")
    write("link")
    assert (Path("model").read_text(), os.stat("model").st_mode & 0o777) == ("new", 0o640)
    assert Path("link").is_symlink()


@on_posix
def test_a_pipe_is_written_to():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write("pipe")
        assert reader.read() == "new"
    assert Path("pipe").is_fifo()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a folder that even root cannot write to")
def test_an_unwritable_folder_is_refused_before_the_work():
    with pytest.raises(PermissionError, match="takes no new file"):
        check_output("/proc/answers.csv")


def test_the_next_save_clears_up_after_a_killed_one_but_not_after_a_running_one():
    killed = (
        "import os; from kinlearn._utils.files import atomic_write\n"
        "with atomic_write('model') as file: file.write_text('half'); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", killed], check=False)
    assert len(os.listdir()) == 1
    with atomic_write("model") as running:
        running.write_text("whole")
        write("other")
    assert sorted(os.listdir()) == ["model", "other"]


def test_line_breaks_in_a_name_stay_in_their_cell():
    rows = [["a\rb", "c\nd"], ["e\r\n", "f"]]
    assert list(csv.reader(io.StringIO(csv_text(rows), newline=""))) == rows


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")],
)
def test_the_memory_refusal_respects_a_containers_limit(monkeypatch, line, file):
    Path(file).parent.mkdir()
    Path(file).write_text(f"{2**29}\n")
    Path("cgroup").write_text(f"3:cpu,cpuacct:/\n{line}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", Path("cgroup"))
    monkeypatch.setattr(memory, "_GROUPS", Path())
    memory.check_memory(2**28, "This", "")
    with pytest.raises(ValueError, match=r"can have 0\.5 GB"):
        memory.check_memory(2**30, "This", "")
