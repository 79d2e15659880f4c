"""The nightly job does not pass when it has checked nothing."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from conftest import BINARY, SWAP, make_built_checkout, run, script, write


@dataclass
class Stage:
    status: str
    summary: str


@pytest.fixture(autouse=True)
def checkout(workspace, monkeypatch):
    make_built_checkout("checkout")
    write(f"checkout/corpus/reported/{SWAP.name}", SWAP.read_text())
    monkeypatch.setenv("REAL", str(BINARY))


def replace_the_binary(code):
    """Puts a shell script in the place of the binary, which it can still call as $REAL."""
    script("checkout/build/release/bin/fuseproof", f"#!/bin/sh\n{code}\n")


def falsify_a_count(key, count):
    """Every answer then says that it had 1,000 cases, and that `count` of them were of this kind."""
    change = f"import json, sys; print(json.dumps(json.load(sys.stdin) | dict(cases=1000, {key}={count})))"
    replace_the_binary(f'"$REAL" "$@" | python3 -c "{change}"')


def night(flags, status=0):
    """Runs the job, and returns its stages by name."""
    log = run("checkout/ci/nightly --time 1s --out night", flags, status=status).stderr
    return {name: Stage(*rest) for name, *rest in re.findall(r"^([\w-]+): (\w+)\. (.*)$", log, re.MULTILINE)}


def statuses(stages):
    return {name: stage.status for name, stage in stages.items()}


def test_repeated_only_flags_add_up_and_the_summary_has_a_row_for_each_stage():
    assert statuses(night("--only corpus --only sim")) == {"corpus": "passed", "sim": "passed"}
    rows = re.findall(r"^\| (\w+) \| (\w+) \|", Path("night/summary.md").read_text(), re.MULTILINE)
    assert {("corpus", "passed"), ("sim", "passed")} <= set(rows)


def test_a_stage_that_is_asked_for_and_skipped_is_inconclusive():
    assert statuses(night("--only cuda", status=3)) == {"cuda": "inconclusive"}
    assert "nightly: inconclusive" in Path("night/summary.md").read_text()


def test_a_stage_that_passes_does_not_make_up_for_an_inconclusive_one():
    assert statuses(night("--only corpus cuda", status=3)) == {"corpus": "passed", "cuda": "inconclusive"}


def test_a_stage_that_fails_outweighs_an_inconclusive_one():
    assert statuses(night("--only corpus cuda --fault F01", status=1)) == {"corpus": "failed", "cuda": "inconclusive"}


def test_the_shards_stage_needs_shards():
    assert "needs --shards" in run("checkout/ci/nightly --only corpus shards", status=2).stderr


@pytest.mark.parametrize(
    ("flags", "status", "summary"),
    [
        ("--shards ran", 0, "20 cases"),
        ("--shards lost --shards ran", 3, "There is no campaign in lost"),
        ("--shards lost", 3, "is empty"),
    ],
)
def test_every_shard_must_have_a_campaign(fuseproof, flags, status, summary):
    fuseproof("fuzz --cases 20 --out ran")
    Path("lost").mkdir()
    assert summary in night(f"--only shards {flags}", status)["shards"].summary


@pytest.mark.parametrize(
    ("stage", "binary", "summary"),
    [
        ("sim", '"$REAL" "$@"; [ "$1" != fuzz ] || exit 3', "It exited 3"),
        ("cuda-host", '[ "$1" != check ] || { echo "unsupported: no compiler" >&2; exit 3; }', "no compiler"),
        ("faults", "echo []", "No fault was tried"),
    ],
    ids=["an incomplete campaign", "a missing back end", "no fault"],
)
def test_a_stage_that_did_not_do_its_work_is_inconclusive(stage, binary, summary):
    replace_the_binary(binary)
    result = night(f"--only {stage}", status=3)[stage]
    assert result.status == "inconclusive"
    assert summary in result.summary


@pytest.mark.parametrize(
    ("unknown", "status", "summary"), [(40, 0, "40 unknown"), (900, 3, "Too few cases got a verdict")]
)
def test_only_a_few_cases_of_a_campaign_may_be_unknown(unknown, status, summary):
    falsify_a_count("unknown", unknown)
    assert summary in night("--only sim", status)["sim"].summary


def test_a_corpus_whose_cases_were_all_skipped_is_inconclusive():
    falsify_a_count("skipped", 1000)
    assert statuses(night("--only corpus", status=3)) == {"corpus": "inconclusive"}


def test_the_campaign_on_inductor_keeps_its_newest_kernels():
    script("checkout/ci/install-torch", "#!/bin/sh\necho python3\n")
    # The campaign is one on `sim` that also leaves a kernel in the cache.
    replace_the_binary('echo "$*" >asked; touch "$TORCHINDUCTOR_CACHE_DIR/built.so"; "$REAL" fuzz --cases 20 --json')
    for age, name in enumerate(["recent.so", "old.so"], start=1):
        write(f"kept/inductor/ab/{name}", "")
        os.truncate(f"kept/inductor/ab/{name}", 600 << 20)
        os.utime(f"kept/inductor/ab/{name}", (1000 - age, 1000 - age))
    assert statuses(night("--only inductor --corpus kept")) == {"inductor": "passed"}
    assert "--target torch " in Path("night/asked").read_text()
    assert {file.name for file in Path("kept").rglob("*.so")} == {"built.so", "recent.so"}
