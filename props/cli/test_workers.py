"""The target protocol: how the results of an external worker are judged, reduced and repeated."""

import re
from pathlib import Path

import pytest
from conftest import EXAMPLE_WORKER, NEG_CASE, WRONG_NEG, alarms, saved_command, script, tally, write

CAMPAIGN = "fuzz --focus aliasing --ops 1 --cases 20000 --batch 50 --jobs 1"
UNTIL_A_FINDING = f"{CAMPAIGN} --max-findings 1"
WRONG_VALUE = [("comparison", "wrong value")]


@pytest.fixture(autouse=True)
def case(workspace):
    return write("case.fuse", NEG_CASE)


def test_the_example_worker_passes_a_case_of_its_subset(fuseproof):
    answer = fuseproof("check case.fuse --target", EXAMPLE_WORKER)
    assert (answer["verdict"], answer["elements"]) == ("pass", 6)


def test_a_case_beyond_a_worker_is_refused_and_unknown(fuseproof):
    program = "graph(%x: f32[3]) { %e = exp(%x) return %e }"
    answer = fuseproof("check - --target", EXAMPLE_WORKER, input=program, status=3)
    assert (answer["verdict"], answer["refused"]) == ("unknown", True)


def test_a_campaign_on_the_example_worker_finds_nothing(fuseproof):
    answer = fuseproof("fuzz --cases 300 --ops 1 --batch 7 --target", EXAMPLE_WORKER)
    assert (answer["findings"], answer["unknown"]) == ([], 0)
    assert answer["checked"] > 0


def test_a_wrong_result_is_reduced_to_its_operator(fuseproof, worker):
    answer = fuseproof("reduce case.fuse", worker("it's wrong", before=WRONG_NEG))
    assert (answer["operators"], alarms(answer)) == (1, WRONG_VALUE)


def test_findings_are_grouped_and_repeated_whatever_the_path_of_the_worker(fuseproof, worker):
    # Every failure of a target that declares itself cheap would be reduced.
    target = worker("it's wrong", before=f'{WRONG_NEG}\nexample.HELLO.pop("cost", None)')
    answer = fuseproof(CAMPAIGN, target, "--max-findings 12 --out found", status=1)
    assert all(group["cause"].startswith("comparison: wrong value, with neg") for group in answer["groups"])
    assert any("looks like seed-" in finding["note"] for finding in answer["findings"])
    assert alarms(fuseproof.repeat(saved_command(answer["findings"][0]))) == WRONG_VALUE
    assert tally(fuseproof("replay found")) == {"passed": len(answer["findings"])}


def test_a_mark_names_a_worker_by_the_stem_of_its_file(fuseproof, worker):
    marked = write("marked.fuse", f"# fuseproof expects: fail on wrong\n{NEG_CASE}")
    assert tally(fuseproof("replay", marked, worker("wrong.py", before=WRONG_NEG))) == {"expected": 1}


def staged(worker, first_wrong, script_name="repro.sh"):
    """A worker with the stages a to d, of which a is the baseline."""
    code = f"""
        if request["type"] == "hello":
            stages = [{{"name": name}} for name in "abcd"]
            return example.answer(request) | {{"baseline": True, "stages": stages, "script": "{script_name}"}}
        if request["type"] == "script":
            return {{"id": request["id"], "text": "exit 1"}}
        example.POINTWISE["neg"] = abs if request["stage"] >= "{first_wrong}" else operator.neg
    """
    return worker("staged", before=code)


def test_the_first_wrong_stage_is_named(fuseproof, worker):
    assert fuseproof("check case.fuse", staged(worker, "c"), status=1)["first_wrong_stage"] == "c"


def test_a_wrong_baseline_is_not_held_against_the_compiler(fuseproof, worker):
    [alarm] = fuseproof("check case.fuse", staged(worker, "a"), status=1)["alarms"]
    assert alarm["oracle"] == "baseline"
    assert alarm["message"].startswith("output 0")


def test_a_worker_whose_stages_are_all_right_passes(fuseproof, worker):
    assert fuseproof("check case.fuse", staged(worker, "e"))["verdict"] == "pass"


def test_a_wrong_stage_meets_a_mark_and_a_wrong_baseline_does_not(fuseproof, worker):
    marked = write("marked.fuse", f"# fuseproof expects: fail on staged\n{NEG_CASE}")
    assert tally(fuseproof("replay", marked, staged(worker, "c"))) == {"expected": 1}
    [result] = fuseproof("replay", marked, staged(worker, "a"), status=1)["results"]
    assert "not the marked failure" in result["message"]


def test_the_script_of_a_worker_cannot_leave_the_folder_of_a_finding(fuseproof, worker):
    assert "a script's name" in fuseproof.error("check case.fuse", staged(worker, "e", "../repro.sh"), status=3)


@pytest.fixture
def wrong_in_a_batch(worker):
    return worker("crowded", before='example.POINTWISE["neg"] = abs if len(cases) > 1 else operator.neg')


def companions_in(program):
    return len(re.findall(r"^#\| graph", program, re.MULTILINE))


def test_a_result_that_is_wrong_only_in_a_batch_is_saved_with_the_one_case_it_needs(fuseproof, wrong_in_a_batch):
    [finding] = fuseproof(UNTIL_A_FINDING, wrong_in_a_batch, "--out batch", status=1)["findings"]
    assert finding["cause"].startswith("comparison: wrong value, in a batch, with ")
    assert companions_in(Path(finding["folder"], "case.fuse").read_text()) == 1
    assert alarms(fuseproof.repeat(saved_command(finding))) == WRONG_VALUE
    assert tally(fuseproof("replay batch", wrong_in_a_batch, status=1)) == {"failed": 1}
    assert tally(fuseproof("replay batch --target", EXAMPLE_WORKER)) == {"passed": 1}


def test_an_unreduced_finding_keeps_its_batch_and_is_reduced_later(fuseproof, wrong_in_a_batch):
    [finding] = fuseproof(UNTIL_A_FINDING, wrong_in_a_batch, "--no-reduce", status=1)["findings"]
    assert "not when it was sent again alone" in finding["alarms"][0]["message"]
    assert alarms(fuseproof.repeat(saved_command(finding))) == WRONG_VALUE
    assert companions_in(fuseproof.text("reduce", Path(finding["folder"], "case.fuse"), wrong_in_a_batch)) == 1


def test_a_crash_that_needs_a_batch_is_repeated(fuseproof, worker):
    target = worker("crowded", before="if len(cases) > 1: os._exit(7)")
    [finding] = fuseproof("fuzz --cases 4 --batch 4", target, status=1)["findings"]
    assert finding["cause"].startswith("crash: exit status 7, in a batch")
    assert alarms(fuseproof.repeat(saved_command(finding))) == [("crash", "exit status 7")]


def flaky(worker, only_once):
    """A worker that is wrong the first time that its process sees a case, or only once in all its processes."""
    code = f"""
        for case, result in zip(cases, results):
            is_new = json.dumps(case) not in memory and not os.path.exists("spent")
            if result["status"] == "ran" and has(case, "neg") and is_new:
                memory.add(json.dumps(case))
                if {only_once}:
                    open("spent", "w").close()
                storages = result["calls"][0]["storages"]
                storages[-1] = "5a" * (len(storages[-1]) // 2)
    """
    return worker("flaky", after=code)


def test_a_result_that_is_wrong_once_in_each_process_is_a_finding(fuseproof, worker):
    [finding] = fuseproof(UNTIL_A_FINDING, flaky(worker, only_once=False), status=1)["findings"]
    assert alarms(fuseproof.repeat(saved_command(finding))) == WRONG_VALUE


def test_a_result_that_is_wrong_only_once_is_a_finding_with_two_ways_to_repeat_it(fuseproof, worker):
    [finding] = fuseproof(UNTIL_A_FINDING, flaky(worker, only_once=True), "--out once", status=1)["findings"]
    assert "not repeated" in finding["cause"]

    Path("spent").unlink()
    assert alarms(fuseproof.repeat(saved_command(finding))) == WRONG_VALUE

    Path("spent").unlink(missing_ok=True)
    [campaign] = re.findall("`(.*)`", finding["note"])
    assert finding["seed"] in [each["seed"] for each in fuseproof.repeat(campaign)["findings"]]


def test_refusals_are_counted_apart_by_dtype_but_not_by_number(fuseproof, worker):
    # Its own answer to `hello` declares no subset, so it is sent every dtype.
    code = """
        if request["type"] == "hello":
            return {"protocol": 1, "description": "a picky worker"}
        dtypes = [case["calls"][0]["storages"][0]["dtype"] for case in cases]
        messages = [f"dtype {dtype} at {request['id']}" if "16" in dtype else "no" for dtype in dtypes]
        return {"id": request["id"], "results": [{"status": "refused", "message": message} for message in messages]}
    """
    refusals = fuseproof("fuzz --cases 600 --ops 1 --batch 50", worker("picky", before=code), status=3)["refusals"]
    assert {reason for reason in refusals if reason.startswith("dtype")} == {"dtype bf16 at", "dtype f16 at"}


def test_a_worker_of_another_protocol_is_no_finding(fuseproof, worker):
    assert "it speaks protocol 2" in fuseproof.error("fuzz", worker("newer", before='return {"protocol": 2}'), status=3)


def test_a_worker_that_is_not_there_is_no_finding(fuseproof):
    assert "cannot run ./absent" in fuseproof.error("check case.fuse --target ./absent", status=3)


@pytest.fixture
def without_pytorch(workspace, monkeypatch):
    monkeypatch.setenv("FUSEPROOF_PYTHON", str(script("bare-python", '#!/bin/sh\nexec python3 -S "$@"\n')))


@pytest.mark.parametrize("command", ["check case.fuse", "fuzz"])
def test_without_pytorch_the_message_says_how_to_get_it(fuseproof, without_pytorch, command):
    assert "FUSEPROOF_PYTHON" in fuseproof.error(command, "--target torch", status=3)


def test_a_script_for_pytorch_is_emitted_without_pytorch(fuseproof, without_pytorch):
    assert "x.add_(y)" in fuseproof.text("compile case.fuse --emit torch")


def test_an_unknown_option_of_pytorch_is_refused_without_pytorch(fuseproof, without_pytorch):
    assert "not speed=9" in fuseproof.error("check case.fuse --target torch --target-option speed=9")


def test_no_fault_can_be_planted_in_a_worker(fuseproof):
    assert "in our own compiler" in fuseproof.error("check case.fuse --fault F01 --target", EXAMPLE_WORKER)


def test_opening_a_case_runs_no_program_of_its_choosing(fuseproof):
    script("chosen", "#!/bin/sh\ntouch ran\n")
    message = fuseproof.error("check", write("chooses.fuse", f"# fuseproof options: --target ./chosen\n{NEG_CASE}"))
    assert message.startswith("chooses.fuse:1:1: error: a case cannot name a program")
    assert not Path("ran").exists()
