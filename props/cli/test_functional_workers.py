"""A worker that asks for functional forms is sent no view and no write, and is still held to every result."""

import json
import re

import pytest
from conftest import NEG_CASE, WRONG_NEG, XLA_SAMPLES, alarms, write

ASKS = """
example.HELLO.update(functional={"whole": []}, script="repro.txt")
with open("requests", "a") as log:
    print(json.dumps(request), file=log)
if request["type"] == "script":
    return {"id": request["id"], "refused": "it writes no scripts"}
"""
TWO_CALLS = """
inputs { %x = arange(3) return %x }
inputs { %x = arange(5) return %x }
graph(%x) { neg_(%x) return }
"""


def sent_cases():
    with open("requests") as log:
        return [case for line in log for case in json.loads(line).get("cases", [])]


def test_a_write_becomes_a_further_result(fuseproof, worker):
    answer = fuseproof("check -", worker("pure", before=ASKS), input=NEG_CASE)
    assert (answer["verdict"], answer["elements"]) == ("pass", 6)
    [case] = sent_cases()
    assert not [each for each in case["graph"]["statements"] if each["op"].endswith("_")]
    assert case["graph"]["results"] == ["s", "x.final"]


def test_each_call_is_a_case_of_its_own(fuseproof, worker):
    assert fuseproof("check -", worker("pure", before=ASKS), input=TWO_CALLS)["elements"] == 3 + 5
    assert [[call["inputs"][0]["shape"] for call in case["calls"]] for case in sent_cases()] == [[[3]], [[5]]]


def test_a_wrong_final_input_is_a_failure(fuseproof, worker):
    answer = fuseproof("check -", worker("wrong", before=ASKS + WRONG_NEG), input=TWO_CALLS, status=1)
    assert alarms(answer)[0] == ("comparison", "wrong value")
    assert "in call 1, output 0 (%x.final) at [1] is 1, expected -1" in answer["alarms"][0]["message"]


def test_a_worker_may_not_change_the_inputs_of_a_form(fuseproof, worker):
    clobbers = 'for result in results: result["calls"][0]["storages"][1] = "ff" * 24'
    answer = fuseproof("check -", worker("clobbers", before=ASKS, after=clobbers), input=NEG_CASE, status=1)
    assert "the storage of input %y" in answer["alarms"][0]["message"]


def test_a_campaign_reduces_the_source_and_does_without_a_refused_script(fuseproof, worker):
    target = worker("wrong", before=ASKS + WRONG_NEG)
    [finding] = fuseproof("fuzz --max-findings 1 --jobs 1 --out found", target, status=1)["findings"]
    assert finding["operators"] == 1
    assert fuseproof("check", f"{finding['folder']}/case.fuse", target, status=1)["verdict"] == "fail"


@pytest.mark.parametrize(("moved", "status"), [(False, 0), (True, 1)])
def test_a_dump_of_xla_that_a_worker_returns_is_proved(fuseproof, worker, moved, status):
    module = (XLA_SAMPLES / "mlp/module.hlo.txt").read_text()
    assignment = (XLA_SAMPLES / "mlp/buffer-assignment.txt").read_text()
    if moved:
        assignment = re.sub(r"offset=\d+", "offset=0", assignment)
    write("dump.json", json.dumps({"module": module, "assignment": assignment}))
    target = worker("dumps", after='for result in results: result["xla"] = json.load(open("dump.json"))')
    answer = fuseproof("check -", target, input=NEG_CASE, status=status)
    assert [oracle for oracle, _ in alarms(answer)] == ["checker"] * moved
    assert answer["plans"] == 1 - moved


def test_the_form_of_a_dtype_view_is_a_program_that_passes(fuseproof):
    program = "graph(%x: f32[4]) { %bits = view(%x, i32) bitwise_and_(%bits, 2147483647) %y = neg(%x) return %y }"
    form = fuseproof.text("compile - --emit functional", input=program)
    assert "view_copy(%x, dtype=i32)" in form
    assert fuseproof("check -", input=form)["elements"] == 8
