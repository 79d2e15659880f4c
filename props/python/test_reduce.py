"""`Report.reduce` keeps the failure, and writes a script that fails only while the bug is there."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import backends
import pytest
import torch
from conftest import pinned, slow
from torch.utils.checkpoint import checkpoint

from fuseproof import UnsupportedError, check
from fuseproof.checking.report import Difference
from fuseproof.reducing.search import is_alike

HERE = Path(__file__).parent
MISCOMPILED = sorted((HERE / "miscompiled").glob("*.py"))


@pytest.fixture(autouse=True)
def scripts_find_the_backends(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{HERE}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")


def status_with_a_right_backend(reduction, backend):
    fixed = reduction.path.read_text().replace(f"backend={backend.__name__}", "backend='aot_eager'")
    reduction.path.write_text(fixed)
    return subprocess.run([sys.executable, reduction.path]).returncode


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(32, 32) for _ in range(6))

    def forward(self, x):
        for number, layer in enumerate(self.layers):
            x = x + (layer(x).tanh() if number == 2 else layer(x).sin())
        return x.softmax(-1), x.sum()


@pytest.mark.parametrize(
    "backend", [backends.sigmoid_for_tanh, pytest.param(backends.tanh_with_a_wrong_gradient, marks=slow)]
)
def test_a_model_shrinks_to_the_wrong_operator(tmp_path, backend):
    backward = backend is backends.tanh_with_a_wrong_gradient
    reduction = check(Model(), (torch.randn(20, 32),), backward=backward, backend=backend).reduce(tmp_path / "repro.py")
    assert (reduction.operators, reduction.operators_before) == (1, 20)
    assert reduction.is_confirmed and reduction.data_path is None
    assert ".tanh()" in reduction.text and "fuseproof" not in reduction.text
    assert status_with_a_right_backend(reduction, backend) == 0


def test_aliasing_that_the_failure_needs_is_kept(tmp_path):
    def f(a, b, other):
        old = a.clone()
        b.add_(other.exp())
        return old.sin()

    x = torch.randn(12)
    report = check(f, (x[:8], x[4:], torch.randn(8)), backend=backends.no_clone)
    reduction = report.reduce(tmp_path / "repro.py")
    assert reduction.is_confirmed and reduction.text.count("_base.as_strided") == 2
    assert reduction.operators == 2


@slow
@pytest.mark.parametrize("backend", [backends.no_clone, backends.raising_at_cos, backends.crashing_at_cos])
def test_each_kind_of_failure_has_a_script(tmp_path, backend):
    report = check(lambda x: (x.clone(), (x * 2).cos() + 1), (torch.randn(5),), backend=backend)
    reduction = report.reduce(tmp_path / "repro.py")
    assert reduction.is_confirmed and reduction.operators == 1
    assert status_with_a_right_backend(reduction, backend) == 0


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 2

    @staticmethod
    def backward(context, gradient):
        return gradient * 2


@slow
def test_a_graph_with_a_checkpoint_and_an_autograd_function_is_reduced(tmp_path):
    layer = torch.nn.Linear(3, 3)

    def f(x):
        return checkpoint(layer, Doubled.apply(x), use_reentrant=False).tanh()

    report = check(f, (torch.randn(3, requires_grad=True),), backward=True, backend=backends.tanh_with_a_wrong_gradient)
    reduction = report.reduce(tmp_path / "repro.py")
    assert reduction.is_confirmed and reduction.operators == 1


@slow
def test_a_wrong_gradient_of_a_written_argument_has_a_script(tmp_path):
    def f(cache, x):
        cache[..., :2] = x.tanh()

    call = torch.zeros(3, 4), torch.randn(3, 2, requires_grad=True)
    reduction = check(f, call, backward=True, backend=backends.tanh_with_a_wrong_gradient).reduce(
        tmp_path / "a.py", seconds=0
    )
    assert reduction.is_confirmed and reduction.is_out_of_time and "cache[..., :2] = " in reduction.text
    assert status_with_a_right_backend(reduction, backends.tanh_with_a_wrong_gradient) == 0


@slow
def test_data_that_the_failure_needs_go_in_a_file_and_the_modes_are_kept(tmp_path):
    def picky(graph, inputs):
        def tanh(x):
            return x.tanh() + (x.numel() == 100 and bool((x == 7).all()) and not torch.is_grad_enabled())

        return backends.replacing("tanh", tanh)(graph, inputs)

    with torch.no_grad():
        report = check(lambda x: (x + 4).tanh() * 2, (torch.full((100,), 3.0),), backend=picky)
    reduction = report.reduce(tmp_path / "repro.py")
    assert torch.load(reduction.data_path).popitem()[1].tolist() == [7] * 100
    assert "with torch.no_grad():" in reduction.text
    # No other process can import this back end, and the reduction says so.
    assert not reduction.is_confirmed and "does not fail" in repr(reduction)


def test_a_wrong_value_may_turn_into_a_corrupted_heap_but_not_into_a_failed_check_of_an_index():
    def crash(last_words):
        return Difference(1, "crash", "", f"the process was ended by SIGABRT ({last_words})", [])

    value = Difference(1, "value", "result", "", [])
    assert is_alike(crash("free(): invalid pointer"), value) and is_alike(value, crash("free(): invalid pointer"))
    assert not is_alike(crash("what():  index out of bounds"), value)


def test_only_a_failure_that_is_still_there_is_reduced(tmp_path):
    with pytest.raises(ValueError, match="the verdict is pass"):
        check(lambda x: x.tanh(), (torch.ones(2),), backend="eager").reduce(tmp_path / "repro.py")
    is_broken = [True]
    backend = backends.wrapping(lambda results, _: [results[0] + is_broken[0]])
    report = check(torch.nn.Tanh(), (torch.ones(2),), backend=backend)
    is_broken[0] = False
    with pytest.raises(UnsupportedError, match="fails by itself"):
        report.reduce(tmp_path / "repro.py")
    assert list(tmp_path.iterdir()) == []


@slow
@pinned
@pytest.mark.parametrize("path", MISCOMPILED, ids=lambda path: path.stem)
def test_a_bug_of_inductor_is_found_and_reduced(tmp_path, path):
    if "vector-tail" in path.stem and torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("this bug is in Inductor's vector code for x86")
    program = runpy.run_path(str(path))
    report = check(program["fn"], *program["calls"](), backward=program.get("BACKWARD", False))
    assert (report.verdict, report.first_wrong_stage) == ("fail", "Inductor")
    reduction = report.reduce(tmp_path / "repro.py")
    assert reduction.operators <= 8 and reduction.is_confirmed
    # One of these bugs is in the cache, which this process has filled.
    elsewhere = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    assert subprocess.run([sys.executable, "-I", reduction.path], env=elsewhere).returncode == 1
