"""`reduce`, `add` and `replay`: how a failure becomes a case of the corpus, and how a corpus is checked."""

import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import CORPUS, SWAP, Fuseproof, tally, write

FAULT = "--fault nvfuser-1785"
SUM = "graph(%x: f32[256]) { %s = sum(%x) return %s }\n"
TYPO = "graph(%x: f32[2]) { %y = nug(%x) return }\n"
NEEDS_A_GPU = f"\ufeff# fuseproof options: --target=cuda\n{SUM}".replace("\n", "\r\n")
BAD_OPTION = f"{SUM}# fuseproof options: --disable fusion\n"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("found")
    Fuseproof()("fuzz --cases 5000 --max-findings 3", FAULT, "--out", folder, status=1)
    return folder


@pytest.fixture
def finding(found):
    """A finding that fails only with an option of its own."""
    return next(case.parent for case in sorted(found.glob("*/case.fuse")) if "--scheduler tiled" in case.read_text())


def test_reduce_keeps_the_failure_and_names_the_guilty_pass(fuseproof):
    answer = fuseproof("reduce --fault F01 -o small.fuse", SWAP)
    assert (answer["guilty_pass"], answer["cures"]) == ("copies", ["copies"])
    assert answer["operators"] < answer["operators_before"]
    assert "%old = clone(%a)" in Path("small.fuse").read_text()
    assert fuseproof("check small.fuse --fault F01", status=1)["verdict"] == "fail"
    assert fuseproof("check small.fuse")["verdict"] == "pass"


def test_reduce_says_which_flag_cures_the_case(fuseproof):
    report = fuseproof.text("reduce --fault F01", SWAP)
    assert "# guilty pass: copies; the case passes with --disable copies" in report.splitlines()


def test_a_case_that_passes_is_not_reduced(fuseproof):
    assert "it passes, so there is no failure to keep" in fuseproof.error("reduce", SWAP)


@pytest.mark.parametrize("command", ["reduce", "add"])
def test_an_invalid_case_is_refused_at_its_mistake(fuseproof, command):
    message = fuseproof.error(command, write("typo.fuse", TYPO))
    assert "typo.fuse:1:26: " in message
    assert "unknown operator 'nug'" in message


def test_a_finding_goes_to_the_corpus_once_and_with_its_options(fuseproof, finding):
    added = fuseproof("add", finding)["file"]
    assert added.startswith("corpus/regressions/checker-overwritten")
    assert fuseproof("add", finding / "case.fuse")["file"] == added
    assert tally(fuseproof("replay")) == {"passed": 1}
    [result] = fuseproof("replay", FAULT, status=1)["results"]
    assert (result["file"], result["status"]) == (added, "failed")


def test_the_folder_of_a_campaign_is_a_corpus(fuseproof, found):
    assert tally(fuseproof("replay", found, FAULT, status=1)) == {"failed": 3}


def test_add_does_not_replace_another_case_of_the_same_name(fuseproof, finding):
    assert fuseproof("add", finding, "--corpus marked --name marked")["file"] == "marked/marked.fuse"
    assert "is another case" in fuseproof.error("add", SWAP, "--corpus marked --name marked")


def test_a_name_cannot_lead_out_of_the_corpus(fuseproof):
    assert "no '/'" in fuseproof.error("add", SWAP, "--name ../outside")


def test_a_file_without_a_program_is_not_added(fuseproof):
    assert "no-program.fuse" in fuseproof.error("add", write("no-program.fuse", "# fuseproof expects: fail on torch\n"))


def test_a_marked_case_must_fail_and_only_on_its_target(fuseproof, finding):
    fuseproof("add", finding, "--corpus marked --fails-on sim")
    assert tally(fuseproof("replay marked", FAULT)) == {"expected": 1}
    assert tally(fuseproof("replay marked --target ref")) == {"passed": 1}
    [result] = fuseproof("replay marked", status=1)["results"]
    assert result["status"] == "failed"
    assert "it passes, but expects 'fail'" in result["message"]


@pytest.fixture
def mixed(workspace):
    write(os.fsdecode(b'mixed/<a & "b">\x01\xff.fuse'), f"# fuseproof options: --fault missing-barrier\n{SUM}")
    write("mixed/by-status.fuse", f"# exit 1: --fault missing-barrier\n{SUM}")
    write("mixed/gpu.fuse", NEEDS_A_GPU)
    write("mixed/bad-option.fuse", BAD_OPTION)
    write("mixed/typo.fuse", TYPO)
    write("mixed/sum.fuse", SUM)
    return Path("mixed")


def test_a_replay_counts_every_kind_of_outcome(fuseproof, mixed):
    answer = fuseproof("replay", mixed, status=1)
    assert tally(answer) == {"passed": 1, "expected": 1, "failed": 1, "invalid": 2, "skipped": 1}
    assert "1 passed, 1 as marked, 1 failed, 2 invalid, 1 skipped" in fuseproof.text("replay", mixed, status=1)


def test_the_junit_report_is_well_formed_whatever_the_names_of_the_files(fuseproof, mixed):
    fuseproof.text("replay", mixed, "--junit results/junit.xml", status=1)
    suite = ElementTree.parse("results/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["6", "1", "2", "1"]
    [failed] = suite.findall("testcase[failure]")
    assert failed.get("name").startswith('<a & "b">')


def test_a_bad_option_in_a_case_is_refused_at_its_line(fuseproof):
    message = fuseproof.error("check", write("bad-option.fuse", BAD_OPTION))
    assert message.startswith("bad-option.fuse:2:1: error: --disable takes one of")


def test_an_invalid_case_is_replayed_as_invalid_with_its_mistake(fuseproof):
    [result] = fuseproof("replay", write("typo.fuse", TYPO), status=2)["results"]
    assert result["status"] == "invalid"
    assert result["message"].startswith("typo.fuse:1:26: ")


def test_a_flag_overrides_the_options_of_a_case(fuseproof):
    assert fuseproof("check --target sim", write("gpu.fuse", NEEDS_A_GPU))["verdict"] == "pass"


def test_a_skipped_case_is_reported_in_the_words_that_ctest_looks_for(fuseproof):
    assert fuseproof.text("replay", write("gpu.fuse", NEEDS_A_GPU), status=3).startswith("skipped: ")


@pytest.mark.parametrize(
    ("arguments", "status", "counts"),
    [
        ("cases", 3, {"passed": 1, "skipped": 1}),
        ("cases --allow-skipped", 0, {"passed": 1, "skipped": 1}),
        ("cases/gpu.fuse --allow-skipped", 3, {"skipped": 1}),
    ],
)
def test_a_skipped_case_is_no_success_unless_it_is_allowed_and_another_ran(fuseproof, arguments, status, counts):
    write("cases/sum.fuse", SUM)
    write("cases/gpu.fuse", NEEDS_A_GPU)
    assert tally(fuseproof("replay", arguments, status=status)) == counts


def test_a_replay_follows_links_and_ends_on_a_cycle(fuseproof):
    write("cases/sum.fuse", SUM)
    Path("linked").mkdir()
    for name in ("cases", "linked"):
        Path("linked", name).symlink_to(f"../{name}")
    [result] = fuseproof("replay linked")["results"]
    assert (result["status"], result["target"]) == ("passed", "sim")


@pytest.mark.parametrize(
    ("paths", "message"),
    [("empty", "no .fuse file"), ("cases empty", "no .fuse file under empty"), ("absent", "cannot read absent")],
)
def test_every_path_of_a_replay_must_have_a_case(fuseproof, paths, message):
    write("cases/sum.fuse", SUM)
    write("empty/junit.xml", "")
    assert message in fuseproof.error("replay", paths)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["reduce swap.fuse --fault F01 -o link"], "would be overwritten"),
        (["replay swap.fuse --junit link"], "would be overwritten"),
        (["replay --junit swap.fuse", CORPUS / "reported"], "cannot end in .fuse"),
    ],
)
def test_no_output_takes_the_place_of_a_case(fuseproof, command, message):
    shutil.copy(SWAP, "swap.fuse")
    Path("link").symlink_to("swap.fuse")
    assert message in fuseproof.error(*command)
    assert Path("swap.fuse").read_text() == SWAP.read_text()
