"""Campaigns on a worker resume only with the same worker, and pass only if they have checked and kept everything."""

import shutil
from pathlib import Path

import pytest
from conftest import write

CAMPAIGN = "fuzz --focus aliasing --ops 1 --cases 400 --batch 50 --jobs 1"
WRONG_COPIES = 'example.POINTWISE["neg"] = example.POINTWISE["clone"] = abs'
VERSIONED = 'if request["type"] == "hello": reply["description"] = os.environ.get("VERSION", "1")'


def test_a_campaign_whose_cases_are_all_refused_is_incomplete_and_so_is_its_merge(fuseproof, worker):
    target = worker("refuses", after='results[:] = [{"status": "invalid", "message": "ImportError"}] * len(cases)')
    answer = fuseproof(CAMPAIGN, target, "--out refused", status=3)
    assert answer["checked"] == 0
    assert answer["incomplete"][0].startswith("no case was checked")

    assert fuseproof("fuzz --cases 20 --no-run --out proved --shard 0/1")["checked"] == 20
    [reason] = fuseproof("merge proved refused --out both", status=3)["incomplete"]
    assert "no case was checked in refused" in reason


@pytest.fixture
def finished(fuseproof, worker):
    """The command of a campaign that has been run to its end."""
    command = f"{CAMPAIGN} {worker('worker', after=VERSIONED)} --out kept"
    assert fuseproof(command)["resumed_cases"] == 0
    return command


def test_a_campaign_resumes_with_the_same_worker(fuseproof, finished):
    assert fuseproof(finished)["resumed_cases"] == 400


def test_a_campaign_starts_anew_when_the_description_changes(fuseproof, finished):
    assert fuseproof(finished, env={"VERSION": "2"})["resumed_cases"] == 0


def test_a_campaign_starts_anew_when_the_file_of_the_worker_changes(fuseproof, finished):
    write("worker", Path("worker").read_text() + "# Changed.\n")
    assert fuseproof(finished)["resumed_cases"] == 0


def test_a_campaign_starts_anew_when_a_module_that_the_worker_imports_changes(fuseproof, finished):
    write("example.py", Path("example.py").read_text() + 'POINTWISE["neg"] = POINTWISE["clone"] = abs\n')
    answer = fuseproof(finished, status=1)
    assert answer["resumed_cases"] == 0
    assert answer["groups"][0]["cause"].startswith("comparison: wrong value")


def test_deleting_a_finding_does_not_fix_its_bug(fuseproof, worker):
    command = f"{CAMPAIGN} {worker('wrong', before=WRONG_COPIES)} --out kept"
    findings = fuseproof(command, status=1)["findings"]
    for finding in findings:
        shutil.rmtree(finding["folder"])
    assert any("is gone" in reason for reason in fuseproof("merge kept --out without", status=3)["incomplete"])
    assert [each["seed"] for each in fuseproof(command, status=1)["findings"]] == [each["seed"] for each in findings]


def test_findings_that_were_not_reduced_are_known_by_their_seeds(fuseproof, worker):
    command = f"{CAMPAIGN} {worker('wrong', before=WRONG_COPIES)} --no-reduce"
    fuseproof(command, "--out raw", status=1)
    assert {group["known"] for group in fuseproof(command, "--known raw/groups.txt")["groups"]} == {True}
    assert "not one of the listed seeds" in fuseproof.text(command, "--known raw/groups.txt --seed 2", status=1)
