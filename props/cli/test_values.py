"""The obligation of values: kernels against the graph of their plan."""

import copy
import json

import pytest
from conftest import CORPUS, ROOT, breach

TWINS = sorted(path.name.removesuffix(".right.json") for path in (CORPUS / "plans/kernels").glob("*.right.json"))
WORKLOADS = sorted((ROOT / "ci/bench/programs").glob("*.fuse"))
# Each of these has the exit status that it gets. The last two are wrong only by a regrouping, which few data show.
REGROUPED = {
    "fold-over-a-guarded-bit": 1,
    "large-numbers-cancel-in-a-sum": 1,
    "sum-starts-at-its-bias": 3,
    "sum-takes-an-element-in-halves": 3,
}
ROW_SUM = "graph(%x: f32[4096, 8192]) { %y = sum(%x, [1]) return %y }"
HALF_SUM = "graph(%x: f16[4, 8192]) { %y = sum(%x, [1]) return %y }"


@pytest.fixture
def plan_of(fuseproof):
    return lambda program, *flags: json.loads(fuseproof.text("compile - --emit plan", *flags, input=program))


@pytest.fixture
def verify(fuseproof):
    return lambda plan, *flags, **options: fuseproof("verify -", *flags, input=json.dumps(plan), **options)


def bodies_in(plan):
    pending = [step["kernel"]["body"] for step in plan["body"]]
    while pending:
        yield (body := pending.pop(0))
        pending += [statement["body"] for statement in body if "body" in statement]


def statements_in(plan, kind, **fields):
    every = [statement for body in bodies_in(plan) for statement in body]
    return [each for each in every if each["kind"] == kind and fields.items() <= each.items()]


def test_there_are_twelve_twins():
    assert len(TWINS) == 12


@pytest.mark.parametrize("name", TWINS)
def test_only_the_wrong_twin_is_refuted_and_only_by_its_values(fuseproof, name):
    right, wrong = (CORPUS / f"plans/kernels/{name}.{twin}.json" for twin in ("right", "wrong"))
    assert "values" in fuseproof("verify", right)["checked"]["obligations"]
    answer = fuseproof("verify", wrong, status=1)
    assert breach(answer) == ("values", "wrong value")
    assert "but the graph gives" in answer["witness"]["explanation"]
    assert fuseproof("verify --no-values", wrong)["checked"]["left_out"] == "--no-values leaves values unproved"


def test_a_witness_names_the_element_both_terms_and_the_data(fuseproof):
    witness = fuseproof("verify", CORPUS / "plans/kernels/shuffle-with-itself.wrong.json", status=1)["witness"]
    assert witness["explanation"].endswith(
        "element 0 of %y (line 2) is sum(%x[0], %x[1], %x[2], %x[3], and 252 more), but the graph gives "
        "sum(%x[k] for k < 256): its sum leaves out %x[16] and takes %x[0] more than once"
    )
    assert witness["counterexample"].endswith("the kernel stores 16 and the graph gives 8")
    assert witness["data"] == [{"value": "%x", "dtype": "f32", "cycle": ["0.0"], "exceptions": [[0, "8.0"]]}]


def test_a_plan_without_a_graph_says_that_values_were_not_proved(fuseproof):
    plan = json.loads((CORPUS / "plans/kernels/lanes-reversed.wrong.json").read_text())
    del plan["graph"]
    assert "values are not proved, since the plan carries no graph" in fuseproof.text(
        "verify -", input=json.dumps(plan)
    )
    assert "values" not in fuseproof("verify -", input=json.dumps(plan))["checked"]["obligations"]


def test_a_step_without_a_kernel_has_no_values_proved(plan_of, verify):
    plan = plan_of("graph(%x: f32[3]) { %y = neg(%x) return %y }")
    del plan["body"][0]["kernel"]
    checked = verify(plan)["checked"]
    assert "values" not in checked["obligations"]
    assert checked["left_out"] == "values are not proved for 1 step without a kernel"


@pytest.mark.parametrize("path", WORKLOADS, ids=lambda path: path.stem)
def test_a_workload_is_proved_at_full_size(fuseproof, path):
    for dtype in ("f16", "bf16", "f32"):
        checked = fuseproof("verify -", input=path.read_text().replace("f16", dtype))["checked"]
        assert checked["kernels_with_values"] == checked["kernels"] > 0


def test_any_order_of_a_sum_is_right_at_full_size(plan_of, verify):
    plan = plan_of(ROW_SUM)
    for statement in statements_in(plan, "compute", op="add"):
        statement["operands"].reverse()
    statements_in(plan, "load")[0]["lanes"].reverse()
    shuffles = statements_in(plan, "shuffle")
    shuffles[0]["lane_mask"], shuffles[-1]["lane_mask"] = shuffles[-1]["lane_mask"], shuffles[0]["lane_mask"]
    statements_in(plan, "constant")[0]["value"] = "-0.0"
    assert verify(plan)["verdict"] == "safe"


def test_an_accumulator_may_be_wider_and_not_narrower(plan_of, verify):
    def with_its_total_through(dtype):
        plan = plan_of(ROW_SUM)
        registers = plan["body"][0]["kernel"]["registers"]
        registers.append(dtype)
        total, other = statements_in(plan, "shuffle")[0]["source"], len(registers) - 1
        body = next(body for body in bodies_in(plan) if any(each["kind"] == "shuffle" for each in body))
        at = next(at for at, each in enumerate(body) if each["kind"] == "shuffle")
        casts = ((other, total), (total, other))
        body[at:at] = [{"kind": "compute", "result": to, "op": "cast", "operands": [given]} for to, given in casts]
        return plan

    assert verify(with_its_total_through("f64"))["verdict"] == "safe"
    assert breach(verify(with_its_total_through("bf16"), status=1)) == ("values", "wrong value")


@pytest.mark.parametrize(
    "program",
    [
        ROW_SUM,
        "graph(%x: f32[4096, 8192]) { %y = amax(%x, [1]) return %y }",
        "graph(%x: f32[4096, 8192]) { %y = argmax(%x, 1) return %y }",
        "graph(%x: f32[4096, 8192]) { %y = cumsum(%x, 1) return %y }",
        "graph(%x: f32[4194304]) { %y = sum(%x) return %y }",
    ],
)
def test_a_lost_shuffle_is_refuted_at_full_size(plan_of, verify, program):
    plan = plan_of(program)
    assert verify(copy.deepcopy(plan))["verdict"] == "safe"
    for shuffle in statements_in(plan, "shuffle", lane_mask=4):
        shuffle["lane_mask"] = 2
    assert breach(verify(plan, status=1)) == ("values", "wrong value")


def test_a_kernel_that_is_right_by_an_identity_that_the_checker_lacks_is_unknown(plan_of, verify):
    plan = plan_of("graph(%x: f32[8]) { %y = mul(%x, 2) return %y }")
    for statement in statements_in(plan, "compute", op="mul"):
        statement.update(op="add", operands=[statement["operands"][0]] * 2)
    assert "no data were found that show a difference" in verify(plan, status=3)["reason"]


def test_the_numbers_of_a_literal_are_held_to_the_graph(plan_of, verify):
    plan = plan_of("graph(%x: f32[3]) { %t = tensor([1.5, 2.5, 3.5]) %y = mul(%x, %t) return %y }")
    plan["graph"] = plan["graph"].replace("2.5", "2.75")
    assert verify(plan, status=1)["witness"]["explanation"] == "element 1 of %t:data is 2.5, but the graph gives 2.75"


def test_an_index_that_moves_no_address_must_still_be_the_graphs(plan_of, verify):
    plan = plan_of("graph(%x: f32[1], %i: i64[1]) { %y = gather(%x, 0, %i) return %y }")
    [lookup] = statements_in(plan, "lookup")
    body = next(body for body in bodies_in(plan) if lookup in body)
    body.insert(body.index(lookup), {"kind": "constant", "result": lookup["source"], "value": 7})
    assert verify(plan, status=1)["witness"]["counterexample"].endswith("looks up the index 7, which is out of range")


def test_a_lookup_that_nothing_uses_may_not_fail_either(plan_of, verify):
    plan = plan_of("graph(%x: f32[8], %i: i64[4]) { %y = index_select(%x, 0, %i) return %y }")
    kernel = plan["body"][0]["kernel"]
    kernel["registers"].append("i64")
    kernel["variables"].append({"name": "unused", "extent": 4})
    source, variable = len(kernel["registers"]) - 1, len(kernel["variables"]) - 1
    lookup = {"kind": "lookup", "source": source, "var": variable, "line": 1, "body": []}
    kernel["body"][:0] = [{"kind": "constant", "result": source, "value": 9}, lookup]
    assert verify(plan, status=1)["witness"]["counterexample"].endswith("looks up the index 9, which is out of range")


@pytest.mark.parametrize(("name", "status"), REGROUPED.items())
def test_what_only_looks_like_a_reduction_is_not_safe(fuseproof, name, status):
    answer = fuseproof("verify", CORPUS / f"plans/edges/{name}.json", status=status)
    assert breach(answer) == ("values", "wrong value") if status == 1 else "values" in answer["reason"]


@pytest.mark.parametrize(
    ("dtype", "written", "status"), [("f32", 3, 0), ("i32", "3", 0), ("i32", "3.5", 2), ("f32", 4, 1)]
)
def test_a_constant_may_be_written_as_text_or_as_an_integer(plan_of, verify, fuseproof, dtype, written, status):
    plan = plan_of(f"graph(%x: {dtype}[3]) {{ %y = mul(%x, 3) return %y }}")
    for constant in statements_in(plan, "constant"):
        constant["value"] = written
    assert fuseproof.text("verify -", input=json.dumps(plan), status=status).startswith(("safe", "unsafe", "")[status])


def test_a_float_constant_is_rounded_to_its_register(plan_of, verify):
    plan = plan_of("graph(%x: f32[3]) { %y = mul(%x, 0.1) return %y }")
    for constant in statements_in(plan, "constant"):
        constant["value"] = "0.1"
    assert verify(plan)["verdict"] == "safe"


@pytest.mark.parametrize(
    ("fault", "program"),
    [
        ("f16-accumulation", HALF_SUM),
        ("F29", HALF_SUM),
        ("F28", "graph(%x: bf16[2, 40000]) { %y = cumsum(%x, 1) return %y }"),
        ("F28", "graph(%x: f16[512, 512], %w: f16[512, 512]) { %y = matmul(%x, %w) return %y }"),
        ("F30", "graph(%x: f32[8]) { %h = to(%x, f16) %y = to(%h, f32) return %y }"),
    ],
)
def test_a_fault_of_precision_is_refuted_without_a_run(fuseproof, fault, program):
    assert fuseproof("verify - --keep-f32", input=program)["verdict"] == "safe"
    answer = fuseproof("verify - --keep-f32 --fault", fault, input=program, status=1)
    assert breach(answer) == ("values", "wrong value")
