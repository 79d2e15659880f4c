"""Workers that die, hang or break the protocol: each failure is reported, and the next case gets a new worker."""

import signal
from pathlib import Path

import pytest
from conftest import DIES_ON_NEG, NEG_CASE, WRONG_NEG, alarms, tally, wait_until, write

ONE_BY_ONE = "fuzz --ops 1 --cases 9 --jobs 1"
CLONE_CASE = "graph(%x: i64[3]) { %c = clone(%x) return %c }\n"


def replay_around_a_failure(fuseproof, worker, action, *flags):
    """Replays three cases, of which the worker fails on the second, and returns the message of that one."""
    for name, program in zip("abc", [CLONE_CASE, NEG_CASE, CLONE_CASE], strict=True):
        write(f"three/{name}.fuse", program)
    target = worker("bad", after=f'if has(cases, "neg"): {action}')
    results = fuseproof("replay three --jobs 1", target, *flags, status=1)["results"]
    assert [result["status"] for result in results] == ["passed", "failed", "passed"]
    return results[1]["message"]


@pytest.mark.parametrize(
    ("action", "flags", "message"),
    [
        ("os.kill(os.getpid(), 11)", "", "crash: the process ended with SIGSEGV"),
        ('sys.exit("last words")', "", "crash: the process ended with exit status 1: last words"),
        ("time.sleep(600)", "--case-time 4s", "hang: no answer in 4 s"),
        ('held = b"x" * 900_000_000; time.sleep(600)', "--case-memory 800", "memory: the process grew past 800 MiB"),
    ],
    ids=["signal", "exit", "hang", "memory"],
)
def test_a_worker_that_gives_no_answer_fails_only_that_case(fuseproof, worker, action, flags, message):
    assert replay_around_a_failure(fuseproof, worker, action, flags).startswith(message)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ('print("compiling...")', 'it is not a JSON object: "compiling..."'),
        ('reply["id"] += 1', "the id of another request"),
        ('reply["results"] = []', "0 results, not 1"),
        ('results[0]["calls"][0]["outputs"][0]["offset"] = 2**62', "lies outside its storage"),
        ("""print('{"id": 0, ' + json.dumps(reply)[1:], flush=True)""", 'the key "id" is given twice'),
        ('results[0]["calls"][0]["storages"][0] = "xy"', "not pairs of hex digits"),
    ],
    ids=["chatter", "id", "count", "offset", "duplicate key", "bytes"],
)
def test_a_malformed_answer_fails_only_that_case(fuseproof, worker, action, cause):
    message = replay_around_a_failure(fuseproof, worker, action)
    assert message.startswith("protocol: ")
    assert cause in message


def test_a_campaign_goes_on_after_a_crash_and_the_crash_becomes_a_marked_case(fuseproof, worker):
    target = worker("dies", before=DIES_ON_NEG)
    answer = fuseproof("fuzz --cases 60 --batch 8 --no-reduce", target, status=1)
    assert answer["cases"] == 60
    assert alarms(answer["findings"][0]) == [("crash", "exit status 9")]

    added = fuseproof("add --corpus crashes --fails-on dies", Path(answer["findings"][0]["folder"]))["file"]
    assert '# fuseproof expects: fail with "crash: exit status 9" on dies' in Path(added).read_text().splitlines()
    assert tally(fuseproof("replay crashes", target)) == {"expected": 1}


def test_a_long_program_has_more_time_than_a_short_one(fuseproof, worker):
    target = worker("slow", before="if cases: time.sleep(2)")
    [alarm] = fuseproof("check - --case-time 1s", target, input=NEG_CASE, status=1)["alarms"]
    assert (alarm["oracle"], alarm["message"]) == ("hang", "no answer in 1 s")
    long = f"graph(%x: i64[3]) {{ {'neg_(%x) ' * 5001} return }}"
    assert fuseproof("check - --case-time 1s", target, input=long)["verdict"] == "pass"


@pytest.mark.parametrize(
    "mark",
    [
        "# fuseproof expects: fail with crash on dies, wrong",
        '# It failed with "crash: exit status 9, with neg".\n# fuseproof expects: fail on dies',
    ],
)
def test_a_crash_meets_a_mark_that_names_it(fuseproof, worker, mark):
    marked = write("marked.fuse", f"{mark}\n{NEG_CASE}")
    assert tally(fuseproof("replay", marked, worker("dies", before=DIES_ON_NEG))) == {"expected": 1}


@pytest.mark.parametrize(
    ("mark", "name", "code"),
    [
        ("fail on dies", "dies", DIES_ON_NEG),
        ('fail with "crash: SIGSEGV"', "dies", DIES_ON_NEG),
        ("fail with crash on dies, wrong", "wrong.py", WRONG_NEG),
    ],
    ids=["a crash for a plain mark", "another crash", "a wrong value for a crash"],
)
def test_another_failure_does_not_meet_a_mark(fuseproof, worker, mark, name, code):
    marked = write("marked.fuse", f"# fuseproof expects: {mark}\n{NEG_CASE}")
    [result] = fuseproof("replay", marked, worker(name, before=code), status=1)["results"]
    assert "not the marked failure" in result["message"]


def test_a_failure_is_kept_when_the_worker_cannot_be_started_again(fuseproof, worker):
    code = """
        if request["type"] == "hello" and os.path.exists("broken"):
            return {"unavailable": "the licence has run out"}
        if cases and request["id"] > 2:
            open("broken", "w").close()
            sys.exit(1)
    """
    answer = fuseproof(ONE_BY_ONE, worker("breaks", before=code), "--out cut", status=1)
    assert any("could not go on: the licence has run out" in reason for reason in answer["incomplete"])
    [finding] = answer["findings"]
    assert "graph(" in Path(finding["folder"], "case.fuse").read_text()


def test_a_faulted_kernel_is_a_crash_and_no_refusal(fuseproof, worker):
    code = """
        if cases:
            memory.add(request["id"])
        if len(memory) > 2:
            results[0] = {"status": "refused", "message": "CUDA error: an illegal memory access"}
    """
    findings = fuseproof(ONE_BY_ONE, worker("faults", after=code), "--no-reduce", status=1)["findings"]
    assert [alarms(finding) for finding in findings] == [[("crash", "a kernel faulted")]] * 3


def terminate_while_hanging(fuseproof, worker, flags, status):
    target = worker("hangs", before='if cases and request["id"] > 2: open("hanging", "w").close(); time.sleep(600)')
    campaign = fuseproof.start(ONE_BY_ONE, target, flags, "--out out")
    wait_until(lambda: Path("hanging").exists() or campaign.poll() is not None)
    campaign.send_signal(signal.SIGTERM)
    return fuseproof.finish(campaign, status)


def test_after_sigterm_a_hang_is_saved_unreduced(fuseproof, worker):
    [finding] = terminate_while_hanging(fuseproof, worker, "--case-time 3s", status=1)["findings"]
    assert "it was not reduced, because the campaign was told to stop" in finding["note"]
    assert "graph(" in Path(finding["folder"], "case.fuse").read_text()


def test_after_sigterm_a_case_without_an_answer_is_saved_and_is_no_success(fuseproof, worker):
    answer = terminate_while_hanging(fuseproof, worker, "--case-time 10m", status=3)
    assert (answer["findings"], len(answer["unfinished"])) == ([], 1)
    assert any("case 2 had no answer" in reason for reason in answer["incomplete"])
    [saved] = Path("out").glob("unfinished-*.fuse")
    assert "graph(" in saved.read_text()
    assert any("had no answer" in reason for reason in fuseproof("merge out --out merged", status=3)["incomplete"])
