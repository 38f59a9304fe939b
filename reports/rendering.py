"""Fills templates and writes files."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from onnx_conformance import templates
from onnx_conformance.errors import UsageError
from onnx_conformance.reports import text

PAGE = "index.html"
# Every page has this near its start, which tells it from a page of the user's.
_SIGNATURE = b'<meta name="generator" content="onnx-conformance">'
_FOLDER = Path(templates.__file__).parent


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=jinja2.select_autoescape(["html.j2", "svg.j2", "xml.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        percent=text.percent,
        plural=text.plural,
        harmless=text.harmless,
        one_line=text.one_line,
        code=text.markdown_code,
        words=text.markdown_words,
        cell=text.markdown_cell,
        block=text.markdown_block,
        repr=repr,
        thousands="{:,}".format,
    )
    environment.globals["asset"] = lambda name: Markup((_FOLDER / name).read_text("utf-8"))
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.j2").render(values)


def claim_folder(folder: Path, names: tuple[str, ...]) -> None:
    """Make the folder. Raises UsageError if writing `names` would replace files of the user's."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot use {folder} for a report: {error.strerror}.") from None
    if (folder / PAGE).is_file():
        with (folder / PAGE).open("rb") as page:
            if _SIGNATURE in page.read(1000):
                return
    for name in names:
        if (folder / name).exists():
            raise UsageError(f"{folder / name} is not from a report. Choose another --out.")
