"""A worker that asks for functional forms is sent no view and no write, and is still held to every result."""

import json
import re
from functools import partial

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
DUMP_FILES = ("module.hlo.txt", "buffer-assignment.txt")
WITH_THE_INPUTS_OF_AN_MLP = """
graph(%w1: f32[64, 128], %b1: f32[128], %w2: f32[128, 128], %b2: f32[128], %w3: f32[128, 128], %b3: f32[128],
      %w4: f32[128, 10], %b4: f32[10], %x: f32[32, 64]) { %y = neg(%x) return %y }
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


def check_with_the_dump_of_an_mlp(fuseproof, worker, program, edit=str, status=0):
    module, assignment = ((XLA_SAMPLES / "mlp" / name).read_text() for name in DUMP_FILES)
    write("dump.json", json.dumps({"module": module, "assignment": edit(assignment)}))
    target = worker(
        "dumps",
        before='example.TYPECODES["f32"] = "f"; example.HELLO["dtypes"] = list(example.TYPECODES)',
        after='for result in results: result["xla"] = json.load(open("dump.json"))',
    )
    return fuseproof("check -", target, input=program, status=status)


def test_a_dump_of_xla_that_a_worker_returns_is_proved(fuseproof, worker):
    assert check_with_the_dump_of_an_mlp(fuseproof, worker, WITH_THE_INPUTS_OF_AN_MLP)["plans"] == 1
    piled_up = partial(re.sub, r"offset=\d+", "offset=0")
    answer = check_with_the_dump_of_an_mlp(fuseproof, worker, WITH_THE_INPUTS_OF_AN_MLP, piled_up, status=1)
    assert [oracle for oracle, _ in alarms(answer)] == ["checker"]


def test_a_dump_of_another_program_does_not_count(fuseproof, worker):
    answer = check_with_the_dump_of_an_mlp(fuseproof, worker, NEG_CASE, status=1)
    assert alarms(answer) == [("protocol", "plan of another call")]


def test_the_form_of_a_dtype_view_is_a_program_that_passes(fuseproof):
    program = "graph(%x: f32[4]) { %bits = view(%x, i32) bitwise_and_(%bits, 2147483647) %y = neg(%x) return %y }"
    form = fuseproof.text("compile - --emit functional", input=program)
    assert "view_copy(%x, dtype=i32)" in form
    assert fuseproof("check -", input=form)["elements"] == 8
