"""`check`: a `pass` means that something was compared, and says what."""

import pytest
from conftest import HERE, alarms, write

LIAR = HERE / "lying_worker.py"
EXACT = "graph(%x: i32[3]) { %y = neg(%x) return %y }"
SUM = "graph(%x: f32[256]) { %s = sum(%x) return %s }"
# Rounding decides whether the power reaches 8, so the reference cannot say what the first result is.
VAGUE = """\
graph(%x: f32[3]) { %two = full([3], 2.0) %p = pow(%two, 3) %c = ge(%p, 8) %f = mul(%c, 3.0) %y = neg(%x)
  return %f, %y }
"""
long_computations = pytest.mark.parametrize(
    "program",
    [HERE / f"programs/{name}.fuse" for name in ("long-sum", "long-matmul", "four-layers")],
    ids=lambda p: p.stem,
)


def test_a_correct_compilation_passes(fuseproof):
    answer = fuseproof("check -", input=SUM)
    assert (answer["verdict"], answer["alarms"]) == ("pass", [])


def test_a_missing_barrier_fails_both_the_proof_and_the_simulation(fuseproof):
    answer = fuseproof("check - --fault missing-barrier", input=SUM, status=1)
    assert answer["verdict"] == "fail"
    assert alarms(answer) == [("checker", "race"), ("simulator", "race")]


def test_a_custom_operator_that_breaks_its_declaration_fails(fuseproof):
    program = "op t::f(Tensor %x) -> () alias=pure { neg_(%x) return } graph(%x: f32[2]) { t::f(%x) return }"
    [alarm] = fuseproof("check -", input=program, status=1)["alarms"]
    assert alarm["oracle"] == "declaration"
    assert "t::f is declared alias=pure, so it does not write %x" in alarm["message"]


def test_a_pass_counts_what_was_proved_and_compared(fuseproof):
    answer = fuseproof("check -", input=EXACT)
    assert (answer["plans"], answer["elements"], answer["unwritten_elements"]) == (1, 3, 3)
    assert (answer["undecided_fraction"], answer["resolution"]) == (0, 0)


def test_the_report_of_a_pass_says_what_was_proved_and_compared(fuseproof):
    verdict, proved, compared, resolution = map(str.strip, fuseproof.text("check -", input=EXACT).splitlines())
    assert (verdict, proved) == ("pass", "1 plan proved safe")
    assert compared.startswith("3 elements compared, 0 of them undecided; 3 more must stay")
    assert resolution.startswith("resolution: exact")


@pytest.mark.parametrize("flags", ["--no-run", "--target ref"])
def test_a_pass_by_proof_alone_says_that_nothing_was_compared(fuseproof, flags):
    answer = fuseproof("check -", flags, input=EXACT)
    assert (answer["plans"], answer["elements"]) == (1, 0)
    assert "nothing was run or compared" in fuseproof.text("check -", flags, input=EXACT)


@pytest.mark.parametrize(
    ("program", "flags", "reason"),
    [
        pytest.param(EXACT, "--target ref --no-prove", "nothing is checked", id="no oracle"),
        pytest.param("graph() { return }", "", "there is nothing to compare", id="no result"),
    ],
)
def test_checking_nothing_is_unknown(fuseproof, program, flags, reason):
    answer = fuseproof("check -", flags, input=program, status=3)
    assert answer["verdict"] == "unknown"
    assert reason in answer["reason"]


@long_computations
def test_sampled_bounds_decide_every_element_of_a_long_computation(fuseproof, program):
    answer = fuseproof("check", program)
    assert (answer["verdict"], answer["bounds"], answer["undecided_fraction"]) == ("pass", "sampled", 0)


@long_computations
@pytest.mark.parametrize(("fill", "value"), [("0000c07f", "nan"), ("00000000", "0.0")])
def test_a_target_that_computes_nothing_fails_a_long_computation(fuseproof, program, fill, value):
    answer = fuseproof("check", program, "--target", LIAR, f"--target-option fill={fill}", status=1)
    assert alarms(answer) == [("comparison", "wrong value")]
    assert f"is {value}, expected" in answer["alarms"][0]["message"]


def test_a_long_sum_is_resolved_to_under_a_hundredth(fuseproof):
    assert 0 < fuseproof("check", HERE / "programs/long-sum.fuse")["resolution"] < 0.01


def test_a_long_sum_that_is_written_to_an_input_is_compared(fuseproof):
    program = HERE / "programs/long-sum-in-place.fuse"
    assert fuseproof("check", program)["elements"] == 4 * 16384
    answer = fuseproof("check", program, "--target", LIAR, "--target-option inputs=overwrite", status=1)
    assert "the storage of input %x" in answer["alarms"][0]["message"]


def test_one_undecided_result_makes_the_verdict_unknown(fuseproof):
    answer = fuseproof("check -", input=VAGUE, status=3)
    assert answer["verdict"] == "unknown"
    assert "output 0 (%f) is undecided in 3 of 3 elements; precision was lost at the ge on line 1" in answer["reason"]


def test_an_undecided_result_hides_no_wrong_one(fuseproof):
    answer = fuseproof("check - --target", LIAR, "--target-option fill=00000000", input=VAGUE, status=1)
    assert answer["alarms"][0]["message"].startswith("output 1 (%y)")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check", "stray.fuse:3:8: error: gather: index 2 is out of range"),
        ("run --backend cuda-host", "stray.fuse:3:1: error: an index is out of range"),
    ],
)
def test_an_index_out_of_range_is_an_error_of_the_program(fuseproof, command, message):
    case = write("stray.fuse", "graph(%x: f32[2]) {\n  %i = tensor([2])\n  %r = gather(%x, 0, %i)\n  return %r\n}\n")
    assert fuseproof.error(command, case).startswith(message)
