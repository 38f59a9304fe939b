"""Does what a Markdown page tells its reader to do, in the working directory.

    python .ci/follow_page.py PAGE

    ```sh              Each line is run, and must succeed; or end with N, after "sh exits=N"
    ```text            Is part of what the line before it printed. "..." stands for any text
    ```LANG file=NAME  Is saved as NAME
    ```diff file=NAME  In NAME, the lines with + replace those with -
    In a table         Code that starts with the program's name is run

Exported variables last from line to line, as in one shell.
"""

from __future__ import annotations

import doctest
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

_MODEL = """<ir_version: 8, opset_import: ["" : 17]>
    model (float[N, 4] x) => (float[N, 4] y) { t = Tanh(x) y = Mul(x, t) }"""
_SAVE_MODEL = "import onnx, sys; onnx.save(onnx.parser.parse_model(sys.argv[1]), 'model.onnx')"
# For a title that a page quotes. On a busy machine, the default ten seconds may not reach it.
_PATIENT = "{} --diagnose 300"
# The commands that do not run as written, by a part of each. {} is the page's own text.
ADAPTED = {
    "tutorial.md": {"--out before": _PATIENT},
    "README.md": {
        "onnx-conformance run --op": _PATIENT,
        # .ci/run runs these.
        "pip install tox": "true",
        "tox -e conformance": "true",
        "tox -e tests": "true",
        # These take minutes, and are cut short.
        "onnx-conformance run --backend": "PYTHONPATH=examples/tutorial {} Add --profile smoke",
        "onnx-conformance run --baseline": "{} --op Gather --dtype string --diagnose 0",
        "onnx-conformance explore": "{} --budget 0.1 --scope examples/pytest/scope.toml",
        # The reader brings the model.
        "onnx-conformance debug": f"python -c \"{_SAVE_MODEL}\" '{_MODEL}' && {{}}",
    },
}


class Reader:
    def __init__(self, adapted: dict[str, str], variables: Path) -> None:
        self._adapted, self._variables = adapted, variables
        self.unused = set(adapted)
        self._printed = ""
        variables.touch()

    def follow(self, language: str, settings: dict[str, str], text: str) -> None:
        if language == "sh":
            for line in text.splitlines():
                self._run(line, int(settings.get("exits", 0)))
        elif language == "text":
            self._compare(text)
        elif language == "diff":
            _patch(Path(settings["file"]), text)
        else:
            Path(settings["file"]).write_text(text)

    def _run(self, line: str, status: int) -> None:
        if part := next((it for it in self._adapted if it in line), None):
            self.unused.discard(part)
            line = self._adapted[part].replace("{}", line)
        script = f'. "$1"\ntrap \'export -p > "$1"\' EXIT\n{line}'
        began = time.monotonic()
        done = subprocess.run(
            ["bash", "-c", script, "bash", self._variables],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._printed = done.stdout
        print(f"$ {line}  # {time.monotonic() - began:.0f} s\n{done.stdout}", flush=True)
        if done.returncode != status:
            sys.exit(f"That ended with {done.returncode}, and the page says {status}.")

    def _compare(self, quoted: str) -> None:
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        wanted, printed = f"start ... {quoted} ... end", f"start . {self._printed} . end"
        if not doctest.OutputChecker().check_output(wanted, printed, flags):
            sys.exit(f"That is not what the page quotes:\n{quoted}")


def _patch(path: Path, diff: str) -> None:
    lines = diff.splitlines(keepends=True)
    old = "".join(it[1:] for it in lines if not it.startswith("+"))
    new = "".join(it[1:] for it in lines if not it.startswith("-"))
    if old not in path.read_text():
        sys.exit(f"{path} does not have:\n{old}")
    path.write_text(path.read_text().replace(old, new))


def blocks_of(page: str) -> Iterator[tuple[str, dict[str, str], str]]:
    """Each one's language, settings and text."""
    tokens = MarkdownIt().enable("table").parse(page)
    for before, token in pairwise(tokens):
        if token.type in ("fence", "code_block"):
            language, *settings = token.info.split() or ["sh"]
            yield language, dict(it.split("=") for it in settings), token.content
        elif before.type == "td_open":
            for child in token.children or ():
                if child.type == "code_inline" and child.content.startswith("onnx-conformance "):
                    yield "sh", {}, child.content


def main(page: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        reader = Reader(ADAPTED.get(page.name, {}), Path(scratch, "variables"))
        for block in blocks_of(page.read_text(encoding="utf-8")):
            reader.follow(*block)
    if reader.unused:
        sys.exit(f"{page} no longer has: {', '.join(sorted(reader.unused))}")
    print(f"{page.name} works as written.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
