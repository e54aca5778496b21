"""An album's page, as text and in a browser."""

import html
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kinlearn import make_verifier, read_album

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
TRICKY = '</script><img src="x" onerror="document.title=1">'

# It does what a reader would, and leaves what it found in the page.
READER = """<script>
const name = document.querySelector('[data-person="0"]');
name.value = '=Zoë "Z"';
name.dispatchEvent(new Event("input", { bubbles: true }));
document.querySelector('[data-face="1"]').click();
owner.value = "Cy";
document.querySelector('[value="set"]').click();
URL.createObjectURL = file => {
  file.text().then(text => document.body.dataset.saved = text);
  return "#";
};
document.getElementById("save").addEventListener("click", () => unsaved = false);
HTMLAnchorElement.prototype.click = () => {};
document.getElementById("save").click();
document.body.dataset.requests = performance.getEntriesByType("resource").length;
document.body.dataset.label = document.querySelector('#map [data-name="0"]').textContent;
</script>"""


@pytest.fixture
def read(faces):
    model = make_verifier("ssml-hog").fit(faces.X, faces.y)
    return lambda names: read_album(model, faces.X.faces[:5], names=names, cropped=True)


@pytest.fixture
def page(read):
    read({"image 0": "Ann", "image 1": "Ann", "image 2": TRICKY, "image 4": "-"}).to_html("a.html")
    return Path("a.html").read_text("utf-8")


def test_the_page_is_one_file_in_which_names_stay_text(page):
    assert all(url.startswith(("data:", "#")) for url in re.findall(r'(?:src|href)="(.*?)"', page))
    assert TRICKY not in page
    assert TRICKY in html.unescape(page)
    assert "Resemblance is no evidence of parentage" in page
    assert "image 4 is marked as nobody" in page


@pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome")
def test_a_reader_corrects_names_in_a_browser(page, read, tmp_path):
    Path("a.html").write_text(page + READER, "utf-8")
    options = "--headless --no-sandbox --disable-background-networking --virtual-time-budget=5000"
    command = [BROWSER, *options.split(), f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    command.append((tmp_path / "a.html").as_uri())
    dom = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    pattern = r'data-(saved|requests|label)="([^"]*)"'
    found = {key: html.unescape(value) for key, value in re.findall(pattern, dom)}
    assert (found["requests"], found["label"]) == ("0", '=Zoë "Z"')
    Path("people.csv").write_text(found["saved"], "utf-8")
    album = read("people.csv")
    assert album.names == ['=Zoë "Z"', "Cy", TRICKY, "Person 1"]
    assert album.persons.tolist() == [0, 1, 2, 3, -1]
