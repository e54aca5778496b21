"""Sphinx settings. ``-t offline`` builds without the links to other projects' manuals."""

import kinlearn

project = "kinlearn"
author = "The kinlearn developers"
copyright = f"2027, {author}"
release = kinlearn.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.intersphinx",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates", "tables"]
html_theme = "pydata_sphinx_theme"
html_title = "kinlearn"
html_theme_options = {"header_links_before_dropdown": 4}
html_sidebars = {"index": [], "results": [], "speed": []}
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "download_all_examples": False,
    "write_computation_times": False,
    "within_subsection_order": "FileNameSortKey",
}
if not tags.has("offline"):  # noqa: F821
    intersphinx_mapping = {
        "sklearn": ("https://scikit-learn.org/stable", None),
        "skorch": ("https://skorch.readthedocs.io/en/stable", None),
    }
