"""A plan that a worker returns with its results is proved, and counts only if it is the plan of that call."""

import pytest
from conftest import NEG_CASE, alarms, write

# This planner puts the result of `neg` over half of its operand, and names neither arguments nor results.
PLANNER = """
for case, result in zip(cases, results):
    if result["status"] != "ran":
        continue
    sizes = {f"s{i}": len(each) // 2 for i, each in enumerate(result["calls"][0]["storages"])}
    given = len(case["calls"][0]["storages"])
    inputs, outputs = list(sizes)[:given], list(sizes)[given:]
    offsets = {"a": 0, "b": 8 if has(case, "neg") else 16}
    plan = result["plan"] = {
        "format": "fuseproof-plan",
        "version": 1,
        "spaces": [{"name": "m", "kind": "arena", "bytes": 32}]
        + [{"name": n, "kind": "input" if n in inputs else "output", "bytes": size} for n, size in sizes.items()],
        "values": [{"name": n, "space": "m", "offset": at, "dtype": "i64", "shape": [2]} for n, at in offsets.items()]
        + [{"name": n, "space": n, "dtype": "u8", "shape": [size]} for n, size in sizes.items()],
        "at_entry": inputs,
        "at_exit": outputs,
        "body": [
            {"kind": "step", "name": "fill", "writes": [{"value": n} for n in ["a", *outputs]]},
            {"kind": "step", "name": "f", "reads": [{"value": "a"}], "writes": [{"value": "b"}]},
        ],
    }
"""
PROGRAMS = {
    "neg": NEG_CASE,
    "sum": "graph(%x: i64[3], %y: i64[3]) { %s = add(%x, %y) return %s }",
    "longer": "graph(%x: i64[4], %y: i64[4]) { %s = add(%x, %y) return %s }",
    "pair": "graph(%x: i64[3], %y: i64[3]) { %s = add(%x, %y) %d = sub(%x, %y) return %s, %d }",
    "writes": "graph(%x: i64[3], %y: i64[3]) { add_(%x, %y) return }",
    "idle": "graph(%x: i64[3], %y: i64[3]) { return }",
    "shared": "inputs { %x = arange(3) return %x, %x } graph(%x, %y) { %s = add(%x, %y) return %s }",
}


@pytest.fixture
def planner(worker):
    return worker("planner", after=PLANNER)


def test_a_safe_plan_is_proved_and_counted(fuseproof, planner):
    answer = fuseproof("check -", planner, input=PROGRAMS["sum"])
    assert (answer["verdict"], answer["plans"]) == ("pass", 1)


def test_an_unsafe_plan_fails_even_with_the_right_results(fuseproof, planner):
    answer = fuseproof("check -", planner, input=NEG_CASE, status=1)
    assert alarms(answer) == [("checker", "race")]
    assert "f writes b to m+" in answer["alarms"][0]["message"]


def test_no_prove_leaves_the_plan_of_a_worker_unproved(fuseproof, planner):
    answer = fuseproof("check - --no-prove", planner, input=NEG_CASE)
    assert (answer["verdict"], answer["plans"]) == ("pass", 0)


def test_an_unsafe_plan_is_reduced(fuseproof, planner):
    answer = fuseproof("reduce -", planner, input=NEG_CASE)
    assert (answer["operators"], alarms(answer)) == (1, [("checker", "race")])


@pytest.mark.parametrize(
    ("program", "damage", "cause"),
    [
        ("neg", 'plan["spaces"][0]["name"] = "other"', "its plan is invalid"),
        ("sum", 'plan["at_entry"].pop()', "no value at entry holds input 1"),
        ("pair", 'plan["at_exit"].pop()', "no value at exit holds output 1"),
    ],
)
def test_a_damaged_plan_fails(fuseproof, worker, program, damage, cause):
    target = worker("planner", after=f"{PLANNER}    {damage}\n")
    [alarm] = fuseproof("check -", target, input=PROGRAMS[program], status=1)["alarms"]
    assert cause in alarm["message"]


def check_with_the_plan_of(other, program, fuseproof, worker, status):
    write("plan.json", fuseproof.text("compile - --emit plan", input=PROGRAMS[other]))
    target = worker("borrows", after='for result in results: result["plan"] = json.load(open("plan.json"))')
    return fuseproof("check -", target, input=PROGRAMS[program], status=status)


@pytest.mark.parametrize("program", ["neg", "shared", "writes"])
def test_the_plan_of_the_same_program_is_accepted(fuseproof, worker, program):
    answer = check_with_the_plan_of(program, program, fuseproof, worker, status=0)
    assert (answer["verdict"], answer["plans"]) == ("pass", 1)


@pytest.mark.parametrize(
    ("program", "other", "cause"),
    [
        ("sum", "longer", "its plan is not that of call 1: it takes argument 0 for i64[4]"),
        ("sum", "pair", "it has 2 results, and the call 1"),
        ("sum", "idle", "no value at exit holds output 0"),
        ("shared", "sum", "do not share memory as those of the call do"),
        ("sum", "shared", "do not share memory as those of the call do"),
        ("writes", "idle", "the call changes the storage of input 0"),
    ],
)
def test_a_safe_plan_of_another_program_fails(fuseproof, worker, program, other, cause):
    [alarm] = check_with_the_plan_of(other, program, fuseproof, worker, status=1)["alarms"]
    assert cause in alarm["message"]
