"""`--known`: only a new bug fails a campaign."""

import shutil
from pathlib import Path

import pytest
from conftest import Fuseproof, write

RACES = "fuzz --fault missing-barrier --cases 60"
STALE_CLONES = "checker: wrong rewrite, in copies"


def run_once(tmp_path_factory, command):
    folder = tmp_path_factory.mktemp("campaign")
    Fuseproof()(command, "--out", folder, status=1)
    return folder


@pytest.fixture(scope="module")
def races(tmp_path_factory):
    return run_once(tmp_path_factory, RACES)


@pytest.fixture(scope="module")
def stale_clones(tmp_path_factory):
    return run_once(tmp_path_factory, "fuzz --fault F01 --cases 1500 --no-run") / "groups.txt"


def known(answer):
    return {group["cause"]: group["known"] for group in answer["groups"]}


def all_are_known(answer):
    return set(known(answer).values()) == {True}


def as_saved_on_windows(text):
    return f"\ufeff# Reported.\n{text}".replace("\n", "\r\n")


def without_cases(text):
    return "".join(line for line in text.splitlines(keepends=True) if "#" not in line)


@pytest.mark.parametrize("edit", [as_saved_on_windows, without_cases])
def test_listed_causes_do_not_fail_a_campaign(fuseproof, races, edit):
    shutil.copytree(races, "out")
    answer = fuseproof(RACES, "--out out --known", write("known.txt", edit((races / "groups.txt").read_text())))
    assert all_are_known(answer)
    assert any(cause.startswith("checker: race") for cause in known(answer))


def test_listed_causes_are_still_reported_by_merge(fuseproof, races):
    merge = ["merge", races, "--out merged --known", races / "groups.txt"]
    assert all_are_known(fuseproof(*merge))
    assert "known: checker: race" in fuseproof.text(*merge)


def test_a_cause_that_is_not_listed_fails_a_campaign(fuseproof, races):
    [group] = fuseproof("fuzz --fault F10 --max-findings 1 --known", races / "groups.txt", status=1)["groups"]
    assert group["cause"].startswith("checker: wrong rewrite")
    assert not group["known"]


def test_the_same_bug_under_another_seed_is_known(fuseproof, stale_clones):
    assert known(fuseproof("fuzz --fault F01 --cases 500 --no-run --seed 2 --known", stale_clones))[STALE_CLONES]


def test_another_bug_with_a_listed_cause_is_new(fuseproof, stale_clones):
    report = fuseproof.text("fuzz --fault F02 --cases 200 --no-run --known", stale_clones, status=1)
    assert "the --known list has this cause, but" in report


def test_a_listed_case_does_not_cover_a_finding_that_lacks_its_loop(fuseproof):
    other = write("other.txt", f"{STALE_CLONES}\n  #| graph(%x: f32[2]) {{ for %i in 2 {{ yield }} return %x }}\n")
    report = fuseproof.text("fuzz --fault F01 --max-findings 1 --known", other, status=1)
    assert "each listed case needs something" in report


def test_a_cause_is_new_again_once_its_listed_cases_pass(fuseproof):
    fixed = write("fixed.txt", f"{STALE_CLONES}\n  #| graph(%x: f32[]) {{ return }}\n")
    assert "so this is another bug" in fuseproof.text("fuzz --fault F01 --max-findings 1 --known", fixed, status=1)


def test_a_list_that_is_the_index_of_the_folder_is_not_written_over(fuseproof, races):
    shutil.copytree(races, "out")
    index = write("out/groups.txt", "# Reported.\n" + (races / "groups.txt").read_text())
    before = index.read_text()
    assert any("groups.new.txt" in note for note in fuseproof(RACES, "--out out --known", index)["notes"])
    assert index.read_text() == before
    assert Path("out/groups.new.txt").read_text() == (races / "groups.txt").read_text()
