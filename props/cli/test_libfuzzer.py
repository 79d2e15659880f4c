"""The libFuzzer targets take their seeds, and a crash file becomes a case."""

import re
import signal
from pathlib import Path

import pytest
from conftest import CI, CORPUS, PROGRAMS, alarms, run, write

# A crash ends with libFuzzer's own status, with a sanitizer's, or with the signal.
CRASHED = (77, 1, -signal.SIGABRT)


def seeds_of(target):
    return sorted((CORPUS / "seeds" / target).iterdir())


@pytest.mark.parametrize("target", ["pipeline", "parser", "plan", "xla", "csv"])
def test_a_target_takes_its_dictionary_and_every_seed(workspace, target):
    write("words.dict", run(CI / "internal/fuzz-dictionary", target).stdout)
    log = run(PROGRAMS / f"fuzz_{target}", "-dict=words.dict", *seeds_of(target)).stderr
    assert re.search(r"^Dictionary: \d+ entries", log, re.MULTILINE)
    assert len(re.findall(r"^Executed ", log, re.MULTILINE)) == len(seeds_of(target)) > 0


def test_a_crash_file_becomes_a_case_with_the_same_alarm(fuseproof):
    planted = {"FUSEPROOF_FLAGS": "--fault F08"}
    log = run(PROGRAMS / "fuzz_pipeline", *seeds_of("pipeline"), env=planted, status=CRASHED).stderr
    crash_file = Path(re.findall(r"^Running: (.*)$", log, re.MULTILINE)[-1])
    [kind] = re.findall(r"^checker: \w+ \((.*?)\):", log, re.MULTILINE)

    case = write("crash.fuse", fuseproof.text("gen --bytes", crash_file))
    assert alarms(fuseproof("check --fault F08", case, status=1))[0] == ("checker", kind)
