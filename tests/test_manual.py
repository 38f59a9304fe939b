"""The help and the pages name commands, files and headings that exist."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from onnx_conformance.cases.selection import Selection, find_case
from onnx_conformance.cli import commands

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
CONTEXT = click.Context(commands, help_option_names=["-h", "--help"])
EXAMPLE = re.compile(r"^ *onnx-conformance ([a-z].*)", re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)


def parsed(line):
    """The command's name and its arguments' values. Raises for what the parser refuses."""
    name, *arguments = shlex.split(line, comments=True)
    return name, commands.get_command(CONTEXT, name).make_context(name, arguments).params


def help_of(name):
    command = commands.get_command(CONTEXT, name)
    return command.get_help(click.Context(command, CONTEXT, name))


@pytest.mark.parametrize("name", commands.list_commands(CONTEXT))
def test_each_command_has_an_example_that_parses(name):
    examples = EXAMPLE.findall(help_of(name))
    assert examples
    for line in examples:
        assert len(f"    onnx-conformance {line}") <= 80
        called, values = parsed(line)
        assert called == name
        if values.get("queries") or values.get("ops"):
            Selection.parse(values.get("queries", ()), values["ops"]).require_cases()
        if name == "show":
            find_case(values["case_id"])


def test_a_stale_example_is_noticed():
    with pytest.raises(click.NoSuchOption):
        parsed("run --gone")
    with pytest.raises(click.MissingParameter):
        parsed("baseline results")


def test_the_help_groups_the_commands_by_job_and_imports_little():
    command = [sys.executable, "-X", "importtime", "-m", "onnx_conformance", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    jobs = {it.partition(":\n")[0]: it for it in done.stdout.split("\n\n")}
    assert re.findall(r"\n  (\S+)", jobs["Debug a model"]) == ["check", "debug"]
    assert "\n  baseline " in jobs["Gate your CI"]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "onnx", "pytest", "jinja2"}


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


@each_page
def test_each_command_on_a_page_parses(page):
    blocks = [it.content for it in tokens_of(page) if it.type in ("fence", "code_block")]
    for line in EXAMPLE.findall("\n".join(blocks)):
        assert parsed(line)


def anchors_of(page):
    """As GitHub makes them."""
    tokens = tokens_of(page)
    headings = [tokens[at + 1].content for at, it in enumerate(tokens) if it.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


@each_page
def test_each_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8"))
    for link in set(links):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_tutorial_prints_the_example_backend():
    tokens = tokens_of(ROOT / "docs/tutorial.md")
    (printed,) = [it.content for it in tokens if it.info == "python file=my_runtime.py"]
    assert printed == (ROOT / "examples/tutorial/my_runtime.py").read_text(encoding="utf-8")
