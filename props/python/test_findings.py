"""The scripts of corpus/torch/repros fail because of their bugs, as their page says."""

import re
import subprocess
import sys
from pathlib import Path

from conftest import pinned, slow

ROOT = Path(__file__).resolve().parents[2]
ROWS = re.findall(r"^\| \[([\w-]+)\]\(.*", (ROOT / "docs/pytorch-findings.md").read_text(), re.MULTILINE)


def outcomes(*arguments):
    command = [sys.executable, ROOT / "ci/bench/finding_versions.py", *arguments]
    lines = subprocess.check_output(command, text=True).splitlines()[1:]
    return {name: outcome for outcome, name in map(str.split, lines)}


def test_the_page_has_one_row_for_each_script():
    assert sorted(ROWS) == sorted(script.parent.name for script in ROOT.glob("corpus/torch/repros/*/repro.py"))


@pinned
@slow
def test_each_script_fails():
    found = outcomes()
    assert sorted(found) == sorted(ROWS)
    assert set(found.values()) <= {"wrong", "crash"}, found


@slow
def test_without_the_compiler_each_script_passes():
    names = [name for name in ROWS if not name.startswith("eager-")]
    assert outcomes("--without-compiler", *names) == dict.fromkeys(names, "right")
