"""Interruptions, second runs, shards and damaged files."""

import json
import shutil

import pytest

from onnx_conformance.errors import UsageError
from onnx_conformance.results.runs import Run
from onnx_conformance.runner.merging import merge_shards
from support.commands import (
    FAULTY,
    NO_VARIATIONS,
    call,
    has_results,
    is_alive,
    results,
    run_info,
    start,
    wait_until,
)
from support.systems import in_a_terminal, press_ctrl_c

pytestmark = pytest.mark.slow

RUN = ("run", "Size/13", "Size/1", "Flatten/9", NO_VARIATIONS, FAULTY)
FAULT = {"FAULT": "value"}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    call(*RUN, "-n1", "--out", out, env=FAULT)
    assert {"pass", "wrong"} <= {result["verdict"] for result in results(out).values()}
    return out


@pytest.fixture
def copied(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "copy")


def check_resumes(out, unbroken):
    assert not run_info(out)["complete"]
    assert 0 < len(list(Run.open(out).results())) < len(results(unbroken))
    call(*RUN, "-n1", "--out", out, "--resume", env=FAULT)
    assert run_info(out)["complete"]
    assert results(out) == results(unbroken)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_an_interrupted_run_resumes(tmp_path, unbroken, stop, jobs):
    out = tmp_path / "run"
    env = {**FAULT, "DELAY": "0.1", "PID_FOLDER": str(tmp_path)}
    process = start(*RUN, "-n", jobs, "--out", out, env=env, **in_a_terminal())
    wait_until(lambda: has_results(out))
    if stop == "kill":
        process.kill()
    else:
        press_ctrl_c(process)
    _, err = process.communicate(timeout=60)
    if stop == "ctrl-c":
        assert process.returncode == 130, err
        assert "--resume" in err
        assert (out / "index.html").exists()
    pids = [int(path.name) for path in tmp_path.glob("[0-9]*")]
    wait_until(lambda: pids and not any(map(is_alive, pids)), seconds=30)
    check_resumes(out, unbroken)


def room_for(size):
    resource = pytest.importorskip("resource")
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_keeps_finished_results(tmp_path, unbroken):
    said = call(*RUN, "-n1", "--out", tmp_path, env=FAULT, status=3, preexec_fn=room_for(30_000))
    assert "results.jsonl: File too large" in said
    check_resumes(tmp_path, unbroken)


def test_a_second_run_on_a_full_disk_spoils_neither_earlier_one(copied, unbroken):
    shutil.copytree(unbroken, copied / "previous-run")
    call(*RUN, "-n1", "--out", copied, env=FAULT, status=3, preexec_fn=room_for(100))
    for folder in (copied, copied / "previous-run"):
        assert (run_info(folder), results(folder)) == (run_info(unbroken), results(unbroken))
    assert not list(copied.rglob(".*"))


def test_a_report_that_does_not_fit_says_how_to_write_it_later(tmp_path):
    arguments = "run", "Size/1", "--profile=smoke", FAULTY, "--out", tmp_path
    said = call(*arguments, status=3, preexec_fn=room_for(10_000))
    assert f"onnx-conformance report {tmp_path} --out {tmp_path}" in said
    assert "Score 100.0%" in call("report", tmp_path, "--out", tmp_path)


def test_a_budget_says_what_it_left_out(tmp_path, unbroken):
    call(*RUN, "-n1", "--out", tmp_path, "--budget=0.08", env={**FAULT, "DELAY": "0.05"})
    found = results(tmp_path)
    assert len(found) + run_info(tmp_path)["left_out"] == len(results(unbroken))
    assert len({(it["op"], it["version"]) for it in list(found.values())[:3]}) == 3
    check_resumes(tmp_path, unbroken)


def test_resume_refuses_another_backend_version_or_selection(copied, unbroken):
    resume = "-n1", "--out", copied, "--resume"
    assert "2.0" in call(*RUN, *resume, env={"FAULTY_VERSION": "2.0"}, status=2)
    assert "selection" in call(*RUN, "Size/19", *resume, status=2)
    assert results(copied) == results(unbroken)
    assert run_info(copied) == run_info(unbroken)


def test_a_second_run_keeps_the_first_and_the_users_files(copied, unbroken):
    (copied / "notes.txt").write_text("mine")
    call("run", "Size/19", "--backend=module:no_such_module", "--out", copied, status=3)
    assert results(copied) == results(unbroken)
    assert (copied / "index.html").exists()

    call("run", "Size/19", FAULTY, "--out", copied)
    assert {result["version"] for result in results(copied).values()} == {19}
    assert results(copied / "previous-run") == results(unbroken)
    assert (copied / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["index.html", "run.json"])
def test_out_does_not_replace_a_file_of_the_users(tmp_path, name):
    (tmp_path / name).write_text("{}")
    assert name in call(*RUN, "--out", tmp_path, status=2)
    assert (tmp_path / name).read_text() == "{}"


def test_shards_merge_into_the_same_run(tmp_path, unbroken):
    shards = [tmp_path / "1", tmp_path / "2"]
    for shard in shards:
        call(*RUN, "-n1", f"--shard={shard.name}/2", "--out", shard, env=FAULT)
        assert 0.4 < len(results(shard)) / len(results(unbroken)) < 0.6
    call("merge", *shards, "--out", tmp_path / "all")
    assert results(tmp_path / "all") == results(unbroken)
    assert (run_info(tmp_path / "all")["complete"], run_info(tmp_path / "all")["shard"]) == (
        True,
        None,
    )

    first, second = map(Run.open, shards)
    second.info.backend_version = "2.0"
    for given, complaint in (
        ([first], "Missing shards: 2/2"),
        ([first, first], "1/2 is given twice"),
        ([first, second], "backend_version"),
        ([Run.open(unbroken)], "is not a shard"),
    ):
        with pytest.raises(UsageError, match=complaint):
            merge_shards(given, tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("{not json\n", "line 3, is damaged"),
        ('{"id": "x"}\n', "line 3, is damaged"),
        (
            '{"id":1,"op":"A","version":1,"opset":1,"kind":"valid","verdict":"pass"}\n',
            "id cannot be 1",
        ),
        pytest.param("[" * 100_000 + "\n", "line 3, is damaged", id="nested"),
        pytest.param("x" * 2**24 + "\n", "limit of 16 MB", id="long"),
        ("", "it has .* of .* results"),
    ],
)
def test_a_damaged_results_file_is_named(copied, line, complaint):
    lines = (copied / "results.jsonl").read_text().splitlines(keepends=True)
    (copied / "results.jsonl").write_text("".join([*lines[:2], line, *lines[3:]]))
    with pytest.raises(UsageError, match=rf"results\.jsonl.*{complaint}"):
        list(Run.open(copied).results())


def test_a_newer_format_is_refused(copied):
    (copied / "run.json").write_text(json.dumps(run_info(copied) | {"format": 2}))
    with pytest.raises(UsageError, match=r"run\.json: its format is version 2"):
        Run.open(copied)
