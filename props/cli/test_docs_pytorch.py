"""The examples of the manual that need PyTorch."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import PYTHON_PACKAGE, TORCH_PYTHON, alarms, shell
from manual import assert_shown_lines_were_printed, examples_of, make_files_for, pages_with_examples

# A PyTorch that was named or installed, and does not work, is a failure.
pytestmark = pytest.mark.skipif(
    not os.environ.get("FUSEPROOF_PYTHON") and not TORCH_PYTHON.exists(),
    reason="there is no PyTorch; ci/install-torch gets it",
)
WRONG_RESULT = {"comparison", "checker"}


def oracles_of(answer):
    return {oracle for oracle, _ in alarms(answer)}


def run_check(command):
    """The manual shows PyTorch's bugs, so a check may fail, but only by a wrong result or a refuted proof."""
    done = shell(f"{command} --json", status=(0, 1))
    answer = json.loads(done.stdout)
    assert answer["elements"] > 0
    assert oracles_of(answer) <= WRONG_RESULT
    assert bool(oracles_of(answer)) == (done.returncode == 1)


def run_campaign(command):
    """A campaign may meet one of PyTorch's bugs, but a worker that breaks is our own."""
    done = shell(f"{command} --batch 1 --jobs 1 --no-reduce --json", status=(0, 1))
    answer = json.loads(done.stdout)
    assert answer["incomplete"] == []
    assert all(oracles_of(finding) <= WRONG_RESULT for finding in answer["findings"])
    assert answer["findings"] if done.returncode == 1 else answer["checked"] > 0


@pytest.mark.parametrize("page", pages_with_examples(needs_pytorch=True), ids=lambda page: page.name)
def test_the_examples_of_a_page_run_on_pytorch(fuseproof, monkeypatch, page):
    monkeypatch.setenv("FUSEPROOF_PYTHON", str(TORCH_PYTHON))
    monkeypatch.setenv("PYTHONPATH", str(PYTHON_PACKAGE))
    # One of the bugs of corpus/torch does not show with wider vectors.
    if "avx512f" in Path("/proc/cpuinfo").read_text():
        monkeypatch.setenv("ATEN_CPU_CAPABILITY", "avx2")
    make_files_for(page, fuseproof)
    for example in examples_of(page):
        if not example.needs_pytorch:
            continue
        if example.shown:
            # The line that describes the target names the machine on which the transcript was made.
            example.shown = [
                line.partition("(")[0] if line.startswith("  target: ") else line for line in example.shown
            ]
            done = shell(example.command, status=(0, 1), stderr=subprocess.STDOUT)
            assert_shown_lines_were_printed(example, done.stdout)
        elif example.command.startswith("fuseproof check"):
            run_check(example.command)
        elif example.command.startswith("fuseproof fuzz"):
            run_campaign(example.command)
        else:
            shell(example.command)
