"""HTML pages that are one file, make no request, and escape all text."""

import base64

from .._utils.files import write_text
from .._utils.typing import PathLike

PAGE_SUFFIXES = (".html", ".htm")


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def write_page(template: str, path: PathLike, **values: object) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader(__name__)
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    write_text(path, pages.get_template(template).render(**values))
