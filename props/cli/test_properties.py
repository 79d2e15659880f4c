"""With a fault planted, a property fails with a short program and a command that repeats the failure."""

import re

import pytest
from conftest import PROGRAMS, run, shell


def last_program_in(report):
    return re.findall(r"^graph\(.*?^}$", report, re.MULTILINE | re.DOTALL)[-1]


@pytest.mark.parametrize(
    ("fault", "name"), [("F01", "EachPassKeepsTheResult"), ("F04", "NoAliasSeenAtRunTimeIsMissed")]
)
def test_a_failing_property_prints_a_reduced_program_and_how_to_repeat_it(fuseproof, fault, name):
    planted = {"FUSEPROOF_FLAGS": f"--fault {fault}"}
    report = run(PROGRAMS / "fuseproof_tests", f"--gtest_filter=Property.{name}", env=planted, status=1).stdout
    failure, advice = report.rsplit("To repeat it:", 1)

    program = last_program_in(failure)
    assert len(program.splitlines()) <= 8
    assert fuseproof("check -", input=program)["verdict"] == "pass"

    [command] = [line for line in advice.splitlines() if "FUSEPROOF_CASE=" in line]
    assert last_program_in(shell(command, status=1).stdout) == program
