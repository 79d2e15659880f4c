"""What PyTorch did not compile, or did not vectorise, is never a pass."""

import re
from pathlib import Path

import pytest
import torch
from conftest import pinned, run_script, slow

from fuseproof import fallback, installation, running
from fuseproof.program import Block, Call, Case, Value
from fuseproof.target import Target

NEGATION = "graph(%x: f32[4]) { %y = neg(%x) return %y }"
vector_cpu = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="this CPU has no AVX2"
)


@pytest.mark.parametrize(
    ("target", "name", "value"),
    [
        ("torch", "TORCH_COMPILE_DISABLE", "1"),
        ("torch:script", "PYTORCH_JIT", "0"),
        pytest.param("torch:aot_eager", "TORCHDYNAMO_DISABLE", "1", marks=slow),
        pytest.param("torch:dynamo", "TORCHDYNAMO_DEBUG_FUNCTION", "f", marks=slow),
        pytest.param("torch", "TORCH_COMPILE_OVERRIDE_BACKENDS", ">0:eager", marks=slow),
        pytest.param("torch", "TORCH_BISECT_BACKEND", "eager", marks=slow),
    ],
)
def test_a_compiler_that_is_switched_off_is_no_target(target, name, value, fuseproof, tmp_path, monkeypatch):
    (tmp_path / "case.fuse").write_text(NEGATION)
    monkeypatch.setenv(name, value)
    status, answer = fuseproof("check", "case.fuse", "--target", target)
    assert (status, name in str(answer)) == (3, True), answer
    done = run_script(fuseproof("compile", "case.fuse", "--emit", "torch", "--target", target)[1], tmp_path)
    assert (done.returncode, "not compiled" in done.stdout, "right" in done.stdout) == (3, True, False), done


def test_an_error_of_the_compiler_is_not_suppressed(monkeypatch):
    def broken(graph, inputs):
        raise RuntimeError("no code")

    monkeypatch.setattr("torch._dynamo.config.suppress_errors", True)
    fallback.start_afresh()
    with pytest.raises(Exception, match="no code"):
        torch.compile(lambda x: -x, backend=broken)(torch.ones(2))


def loaded(body, calls=1):
    def maker(rank):
        return lambda: ([x := torch.ones([2] * rank)], [x])

    case = Case(Block([], [], [Value("y", [])]), [Call([], [], [])] * calls, 0, {}, {})
    return running.Loaded(case, running.load(f"def f(x):\n    {body}\n")["f"], [maker(i + 1) for i in range(calls)])


TARGET = Target("dynamo")
DYNAMO = TARGET.stages()[-1]
SKIPPED = "for _ in range(2):\n        if x.sum() > 0:\n            x = -x\n    return x"
CUT = "return -x[x.sum().long() - 1]"


@pytest.mark.parametrize("body", [SKIPPED, CUT])
def test_only_the_case_that_falls_back_is_refused(body):
    results = running.run_together(DYNAMO, [loaded("return -x"), loaded("return x + 1"), loaded(body)], TARGET)
    assert [result["status"] for result in results] == ["ran", "ran", "refused"]
    assert "leaves code to eager PyTorch" in results[2]["message"]


def test_each_of_many_calls_is_compiled(monkeypatch):
    assert running.run_alone(DYNAMO, loaded("return -x", calls=10), TARGET)["status"] == "ran"
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 10
    monkeypatch.setattr("torch._dynamo.config.accumulated_cache_size_limit", 2)
    assert running.run_alone(DYNAMO, loaded("return -x", calls=3), TARGET)["status"] == "refused"


@pinned
def test_a_branch_in_a_loop_is_compiled_or_refused(fuseproof, corpus, tmp_path):
    text = (corpus / "torch/expand-before-a-branch-in-a-loop.fuse").read_text()
    (tmp_path / "short.fuse").write_text(text)
    (tmp_path / "long.fuse").write_text(re.sub("# fuseproof.*", "", text).replace("%i in 1", "%i in 1000"))
    assert fuseproof("check", "short.fuse", "--target", "torch:aot_eager")[1]["verdict"] == "fail"
    answer = fuseproof("check", "long.fuse", "--target", "torch:aot_eager")[1]
    assert (answer["verdict"], answer["refused"]) == ("unknown", True)


@pinned
@vector_cpu
def test_a_bug_of_vector_code_is_found(fuseproof):
    case = Path(__file__).with_name("padded-matvec-with-a-vector-tail.fuse")
    status, answer = fuseproof("check", case, "--target", "torch")
    assert (status, answer["verdict"]) == (1, "fail"), answer


@vector_cpu
def test_scalar_code_is_tested_only_when_it_is_asked_for(monkeypatch):
    assert re.search(r"\(git \w+, files \w{8}, .*Inductor avx", installation.description(Target()))
    assert installation.why_not_vectorised(Target()) is None

    monkeypatch.setattr("torch._inductor.cpu_vec_isa.valid_vec_isa_list", list)
    assert "inductor.cpp.simdlen=1" in installation.why_not_vectorised(Target())
    scalar = Target(inductor={"cpp.simdlen": 1})
    assert installation.why_not_vectorised(scalar) is None
    assert "Inductor scalar" in installation.description(scalar)


def test_an_edit_of_pytorch_changes_its_fingerprint(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "__file__", str(tmp_path / "__init__.py"))
    prints = []
    for text in ("a = 1", "a = 2", "a = 1"):
        (tmp_path / "lowering.py").write_text(text)
        prints.append(installation.fingerprint())
    assert prints[0] == prints[2] != prints[1]
