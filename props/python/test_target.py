"""`--target torch` with a real PyTorch."""

import json
import re

import pytest
import torch
from conftest import pinned, run_script, slow

from fuseproof.target import OF_COMPILERS, OF_EAGER, read_target


@pytest.mark.parametrize("spelling", [0, 1, pytest.param(2, marks=slow), pytest.param(3, marks=slow)])
def test_eager_passes_the_conformance_cases(spelling, fuseproof, corpus, tmp_path):
    for file in (corpus / "conformance").glob("*.jsonl"):
        for number, line in enumerate(file.read_text().splitlines()[spelling::2]):
            (tmp_path / f"{file.stem}-{number}.fuse").write_text(json.loads(line)["program"])
    _, answer = fuseproof("replay", ".", "--target", "torch:eager", "--spelling", spelling)
    _, on_sim = fuseproof("replay", ".", "--target", "sim")
    # A few cases subtract a value from itself, so that only rounding is left, and no target can pass them.
    undecided = {x["file"]: "unknown" for x in on_sim["results"] if "is undecided" in x["message"]}
    assert {x["file"]: x["status"] for x in answer["results"] if x["status"] != "passed"} == undecided
    assert answer["passed"] > 0.98 * answer["cases"]


def test_an_operator_without_a_lowering_is_checked_on_pytorch(fuseproof, tmp_path):
    numbers = "[0.0, -0.0, 1.0, -12.0, 0.3, 1e-7, 1e-40, inf, -inf, nan]"
    for dtype in ("f16", "bf16", "f32", "f64"):
        (tmp_path / f"{dtype}.fuse").write_text(
            f"inputs {{ %a = tensor({numbers}, dtype={dtype}) return %a }}"
            "graph(%x) { %m, %e = frexp(%x) return %m, %e }"
        )
    # PyTorch would give both results the strides of the operand.
    (tmp_path / "strides.fuse").write_text(
        "graph(%x: f32[2, 3]) { %t = transpose(%x, 0, 1) %m, %e = frexp(%t) %v = view(%e, [6]) return %v }"
    )
    status, answer = fuseproof("replay", ".", "--target", "torch:eager")
    assert (status, answer["passed"], answer["elements"]) == (0, 5, 86)
    assert fuseproof("replay", ".", "--target", "sim")[1]["unknown"] == 5


def test_eager_passes_what_once_raised_a_false_alarm(fuseproof, corpus):
    names = ("gradient-of-sharp-attention", "stepped-slices-of-one-row", "threshold-that-overflows-its-dtype")
    files = [corpus / f"regressions/{name}.fuse" for name in names]
    assert fuseproof("replay", *files, "--target", "torch:eager", "--jobs", 1)[1]["passed"] == len(names)


def test_each_bug_of_eager_is_worked_round(fuseproof, corpus, tmp_path):
    programs = [re.sub("#.*", "", file.read_text()) for file in corpus.glob("torch/eager-*.fuse")]
    # The view is written as a subscript, which the workaround must repeat.
    programs.append(
        "graph() { %a = full([3], -2147483648, dtype=i32) %b = slice(%a, start=1)"
        ' div_(%b, -1, rounding_mode="trunc") return %a }'
    )
    for number, program in enumerate(programs):
        (tmp_path / f"{number}.fuse").write_text(program)
    assert fuseproof("replay", ".", "--target", "torch:eager", "--jobs", 1)[1]["passed"] == len(programs) > 6


def test_eager_agrees_with_the_reference(fuseproof):
    status, answer = fuseproof("fuzz", "--target", "torch:eager", "--cases", 1000)
    assert (status, answer["findings"]) == (0, [])
    assert answer["refused"] < 10
    assert answer["unknown"] < 50


@pinned
@pytest.mark.parametrize(("folder", "wrong"), [("reported", 9), pytest.param("torch", 26, marks=slow)])
def test_inductor_fails_just_where_the_corpus_says(folder, wrong, fuseproof, corpus):
    status, answer = fuseproof("replay", corpus / folder, "--target", "torch", "--jobs", 1)
    assert status == 0, [x for x in answer["results"] if x["status"] not in ("passed", "expected")]
    assert answer["expected"] >= wrong


@pinned
def test_a_wrong_baseline_meets_only_a_mark_that_blames_eager(fuseproof, corpus, tmp_path):
    case = corpus / "torch/eager-gather-with-an-expanded-i32-index.fuse"
    assert fuseproof("replay", case, "--target", "torch:aot_eager")[0] == 1
    assert fuseproof("replay", case, "--target", "torch")[0] == 0
    (tmp_path / "case.fuse").write_text(case.read_text().replace("torch, torch:eager", "torch"))
    assert fuseproof("replay", "case.fuse", "--target", "torch")[0] == 1


@pinned
def test_a_campaign_hands_over_a_script_that_confirms_its_finding(fuseproof, tmp_path):
    status, answer = fuseproof("fuzz", "--target", "torch:aot_eager", "--cases", 2000, "--max-findings", 1, "--jobs", 1)
    assert status == 1
    finding = answer["findings"][0]
    assert finding["operators"] <= 6
    done = run_script((tmp_path / finding["folder"] / "repro.py").read_text(), tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    for words in (torch.__version__, "expected:", "actual:", f"first wrong stage: {finding['guilty_pass']}"):
        assert words in done.stdout


@pytest.mark.parametrize("target", ["torch:eager", "torch:script", pytest.param("torch", marks=slow)])
def test_the_script_of_a_sound_case_exits_0(target, fuseproof, tmp_path):
    (tmp_path / "case.fuse").write_text("""
        op my::import(Tensor(a!) %f, float %torch) -> () alias=schema { mul_(%f, %torch) return }
        inputs { %all = randn([40, 20]) %row = randn([20], seed=1) return %all, %row }
        graph(%lambda, %0) {
          my::import(%0, 0.3)
          %z = for %trip in 2 with (%in = %0) { %n = add(%in, %trip) print(%n) yield %n }
          %s = softmax(%lambda, 1)
          return %s, %z
        }""")
    assert fuseproof("check", "case.fuse", "--target", target)[0] == 0
    done = run_script(fuseproof("compile", "case.fuse", "--emit", "torch", "--target", target)[1], tmp_path)
    assert (done.returncode, done.stdout.splitlines()[-1][-5:]) == (0, "right"), done.stdout + done.stderr


def test_contiguous_is_added_only_where_strides_matter(fuseproof, tmp_path):
    def emitted(last):
        (tmp_path / "case.fuse").write_text(
            f"graph(%x: f32[2, 3]) {{ %t = transpose(%x, 0, 1) %n = neg(%t) %r = {last} return %r }}"
        )
        return re.search(r"n = .*", fuseproof("compile", "case.fuse", "--emit", "torch")[1])[0]

    assert emitted("view(%n, [6])") == "n = (-t).contiguous()"
    assert emitted("reshape(%n, [6])") == emitted("exp(%n)") == "n = -t"


def test_the_relaxations_of_a_gpu_are_not_granted_on_a_cpu():
    def granted(**options):
        return [set(stage.relaxations) for stage in read_target("torch", options).stages()]

    on_cpu, on_cuda = granted(), granted(device="cuda")
    assert on_cuda[0] - on_cpu[0] == {"narrow-scans", "inverted-divisors"}
    assert on_cuda[-1] - on_cpu[-1] == {"narrow-scans", "inverted-divisors", "approximate-division"}
    assert on_cuda[0] - granted(device="cuda", without="narrow-scans")[0] == {"narrow-scans"}


@pinned
@slow
def test_each_relaxation_is_needed_and_enough(fuseproof, corpus):
    results = fuseproof("replay", corpus / "relaxations", "--target", "torch")[1]["results"]
    # Some reproducers are so extreme that their relaxation leaves nothing decided.
    assert [x for x in results if x["status"] != "passed" and "is undecided" not in x["message"]] == []
    for name in OF_COMPILERS:
        target = "torch:eager" if name in OF_EAGER else "torch"
        files = (corpus / "relaxations").glob(f"{name}.*")
        answer = fuseproof("replay", *files, "--target", target, "--target-option", f"without={name}", "--jobs", 1)[1]
        assert answer["failed"] > 0, name
