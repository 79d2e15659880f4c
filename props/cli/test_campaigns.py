"""`fuzz` and `merge`: findings, shards, resuming, and campaigns that must not pass."""

import shutil
import signal
from pathlib import Path

import pytest
from conftest import DOCS, Fuseproof, alarms, files_in, saved_command, script, shell, wait_until, write

FAULTY = "fuzz --fault missing-barrier --seed 2 --cases 280"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The folder of the faulty campaign, run in one piece. The tests only read it."""
    folder = tmp_path_factory.mktemp("whole")
    answer = Fuseproof()(FAULTY, "--jobs 2 --out", folder, status=1)
    assert answer["cases"] == 280
    assert len(answer["findings"]) >= 20
    return folder


def cases_in(folder):
    """The files of a campaign that do not depend on where and how it was run."""
    return files_in(folder, "seed-*/*.fuse") | files_in(folder, "groups.txt")


def count_findings(folder):
    return len(list(Path(folder).glob("seed-*")))


def status_of(pid):
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def children_of(parent):
    return [entry.name for entry in Path("/proc").glob("[0-9]*") if status_of(entry.name).get("PPid") == str(parent)]


def has_ended(pid):
    return status_of(pid).get("State", "Z").startswith("Z")


def start_until_it_has_found(fuseproof, count, *words):
    campaign = fuseproof.start(*words)
    wait_until(lambda: count_findings("out") >= count or campaign.poll() is not None)
    return campaign


def test_a_campaign_on_the_correct_compiler_finds_nothing(fuseproof):
    answer = fuseproof("fuzz --cases 50")
    assert (answer["cases"], answer["findings"]) == (50, [])


def test_the_report_counts_the_cases_and_those_that_were_proved(fuseproof):
    report = fuseproof.text("fuzz --cases 20 --no-run")
    assert "20 cases" in report
    assert ", 20 checked" in report


def test_a_finding_is_repeated_by_its_own_command_wherever_it_was_saved(fuseproof):
    [finding] = fuseproof("fuzz --fault F01 --max-findings 1 --out", Path("it's $here"), status=1)["findings"]
    assert finding["guilty_pass"] == "copies"
    report = Path(finding["folder"], "finding.txt").read_text().splitlines()
    assert report[0] in shell(report[-1], status=1).stdout
    assert fuseproof.repeat(finding["replay"])["alarms"] == finding["alarms"]


def test_a_finding_keeps_the_original_and_passes_without_the_fault(fuseproof):
    assert "guilty pass: copies" in fuseproof.text("fuzz --fault F01 --max-findings 1", status=1)
    [folder] = Path("findings").glob("seed-*")
    assert fuseproof("check", folder / "case.fuse")["verdict"] == "pass"
    assert fuseproof("check --fault F01", folder / "original.fuse", status=1)["verdict"] == "fail"


def test_four_shards_merge_into_the_whole_campaign_and_merging_again_adds_nothing(fuseproof, whole):
    for shard in range(4):
        assert fuseproof(FAULTY, f"--out part{shard} --shard {shard}/4 --jobs 1", status=1)["cases"] == 70
    merged = fuseproof("merge part0 part1 part2 part3 --out merged", status=1)
    assert merged["cases"] == 280
    assert cases_in("merged") == cases_in(whole)

    once = files_in("merged")
    assert fuseproof("merge part0 part1 part2 part3 merged --out merged", status=1)["cases"] == 280
    assert files_in("merged") == once


def test_the_command_of_a_merged_finding_names_its_new_place(fuseproof, whole):
    shutil.copytree(whole, "source")
    finding = fuseproof("merge source --out merged", status=1)["findings"][0]
    shutil.rmtree("source")
    assert ("checker", "race") in alarms(fuseproof.repeat(saved_command(finding)))


def test_merging_a_folder_that_is_no_campaign_writes_nothing(fuseproof, whole):
    assert "not the --out folder" in fuseproof.error("merge", whole, DOCS, "--out nothing")
    assert not Path("nothing").exists()


def test_merge_says_which_shards_it_has_when_some_are_missing(fuseproof):
    assert fuseproof("fuzz --cases 20 --shard 1/2 --out half")["cases"] == 10
    assert fuseproof("merge half --out halves")["notes"] == ["of a campaign's 2 shards, only these are here: 1"]


def test_two_shards_at_once_keep_each_others_findings_in_one_folder(fuseproof, whole):
    for shard in [fuseproof.start(FAULTY, f"--out both --shard {index}/2 --jobs 1") for index in range(2)]:
        assert fuseproof.finish(shard, status=1)["cases"] == 140
    assert cases_in("both") == cases_in(whole)


def test_a_campaign_that_is_running_is_not_started_twice(fuseproof):
    endless = "fuzz --fault missing-barrier --time 1h --jobs 1 --out out"
    start_until_it_has_found(fuseproof, 1, endless)
    assert "already running" in fuseproof.error(endless)


def test_the_workers_of_a_killed_campaign_end_with_it(fuseproof):
    campaign = start_until_it_has_found(fuseproof, 1, "fuzz --fault missing-barrier --time 1h --jobs 2 --out out")
    campaign.send_signal(signal.SIGSTOP)
    workers = children_of(campaign.pid)
    assert len(workers) >= 2
    campaign.kill()
    wait_until(lambda: all(map(has_ended, workers)))


def test_a_campaign_goes_on_where_it_was_killed_or_interrupted(fuseproof, whole):
    killed = start_until_it_has_found(fuseproof, 3, FAULTY, "--out out --jobs 2")
    killed.kill()
    assert killed.wait() == -signal.SIGKILL

    interrupted = start_until_it_has_found(fuseproof, count_findings("out") + 5, FAULTY, "--out out --jobs 1")
    interrupted.send_signal(signal.SIGINT)
    assert 0 < fuseproof.finish(interrupted, status=1)["cases"] < 280

    assert "before the campaign was resumed" in fuseproof.text(FAULTY, "--out out", status=1)
    assert cases_in("out") == cases_in(whole)
    assert fuseproof(FAULTY, "--out out", status=1)["resumed_cases"] == 280


def test_another_campaign_in_the_same_folder_answers_only_for_its_own_cases(fuseproof, whole):
    shutil.copytree(whole, "out")
    answer = fuseproof("fuzz --cases 30 --out out")
    assert (answer["cases"], answer["findings"]) == (30, [])


def test_a_damaged_progress_file_is_refused_by_name(fuseproof):
    fuseproof("fuzz --cases 5 --out out")
    [progress] = Path("out").glob("progress-*")
    write(progress, '{"format": "fuseproof-progress", "vers')
    assert f"cannot use {progress}" in fuseproof.error("fuzz --cases 5 --out out")


def test_a_shard_without_a_case_is_incomplete(fuseproof):
    answer = fuseproof("fuzz --shard 5/8 --cases 4", status=3)
    assert answer["cases"] == 0
    assert "its shard has none" in answer["incomplete"][0]


def test_the_reference_is_not_compared_with_itself(fuseproof):
    assert "with itself" in fuseproof.error("fuzz --target ref --no-prove")


@pytest.fixture
def crashing_compiler(workspace):
    """The environment of a C++ compiler that takes its caller down whenever a kernel has a barrier."""
    compiler = """#!/bin/sh
for word; do case $word in *.cpp) source=$word ;; esac; done
sed -n '/^extern "C" __global__/,$p' "$source" | grep -q __syncthreads && kill -SEGV $PPID
exit 1
"""
    path = script("crashing-c++", compiler)
    return {"FUSEPROOF_CXX": str(path), "TMPDIR": str(workspace), "ASAN_OPTIONS": "handle_segv=0"}


def test_a_crash_is_reduced(fuseproof, crashing_compiler):
    program = "graph(%x: f32[4096], %y: f32[3]) { %a = exp(%x) %s = sum(%a) %t = add(%y, %s) return %t }"
    answer = fuseproof("reduce - --target cuda-host", input=program, env=crashing_compiler)
    assert (answer["operators"], alarms(answer)) == (1, [("crash", "SIGSEGV")])


def test_a_campaign_goes_on_after_a_crash(fuseproof, crashing_compiler):
    answer = fuseproof("fuzz --target cuda-host --cases 30 --no-reduce", env=crashing_compiler, status=1)
    assert answer["cases"] == 30
    assert [("crash", "SIGSEGV")] in map(alarms, answer["findings"])


def test_a_case_that_never_ends_is_a_hang(fuseproof, workspace):
    stuck = {"FUSEPROOF_CXX": str(script("stuck-c++", "#!/bin/sh\nexec sleep 600\n")), "TMPDIR": str(workspace)}
    answer = fuseproof("fuzz --target cuda-host --cases 4 --case-time 0.3s --no-reduce", env=stuck, status=1)
    [alarm] = answer["findings"][0]["alarms"]
    assert (alarm["oracle"], alarm["message"]) == ("hang", "no answer in 0.3 s")


def test_a_case_that_outgrows_its_memory_is_a_finding(fuseproof):
    [alarm] = fuseproof("fuzz --ops 500 --cases 2 --case-memory 1 --no-reduce", status=1)["findings"][0]["alarms"]
    assert (alarm["oracle"], alarm["message"]) == ("memory", "the process grew past 1 MiB")
