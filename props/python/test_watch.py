"""`fuseproof watch` and `pytest --fuseproof` check a program that knows nothing of them."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import hides_a_short_race, pinned, slow

TRAINING = """
    import os, sys
    assert "torch" not in sys.modules
    import torch
    import backends

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout(), torch.nn.Tanh())
    compiled = torch.compile(model, backend=getattr(backends, sys.argv[1], sys.argv[1]))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    @torch.compile(backend="eager")
    def loss_of(y):
        return y.square().mean()

    for step in range(6):
        loss_of(compiled(torch.randn(3 if step < 5 else 2, 4))).backward()
        optimizer.step()
    print(sys.argv[1:], model[0].weight.tolist(), torch.rand(1).item())
"""
TESTS = """
    import pytest, torch
    import backends

    @pytest.mark.parametrize("size", [2, 3])
    def test_right(size):
        model = torch.nn.Linear(size, 2)
        model.compile(backend="eager")
        model(torch.ones(size))
        with pytest.raises(RuntimeError):
            model(torch.ones(9))

    def test_wrong():
        def squash(x):
            return x.tanh()

        assert torch.compile(squash, backend=backends.sigmoid_for_tanh)(torch.ones(2)).shape == (2,)

    def test_without_a_compiler():
        pass
"""


@pytest.fixture
def run(tmp_path):
    def run_in_folder(text, *command):
        (tmp_path / "test_it.py").write_text(textwrap.dedent(text))
        path = f"{Path(__file__).parent}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"
        environment = os.environ | {
            "FUSEPROOF_PYTHON": sys.executable,
            "PYTHONPATH": path,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        out = tmp_path / "out.json"
        return done, json.loads(out.read_text()) if out.exists() else None

    return run_in_folder


def overview(summary):
    return {
        each["function"]: (each["verdict"], [check["call"] for check in each["checks"]])
        for each in summary["functions"]
    }


def test_a_watched_program_does_what_it_does_unwatched(run):
    plain, _ = run(TRAINING, sys.executable, "test_it.py", "eager", "--out", "--help")
    done, summary = run(
        TRAINING, "fuseproof", "watch", "--calls", "2", "--out", "out.json", "test_it.py", "eager", "--out", "--help"
    )
    assert (done.returncode, done.stdout) == (0, plain.stdout), done.stderr
    # The sixth call has a new shape.
    assert overview(summary) == {"Sequential": ("pass", [1, 2, 6]), "loss_of": ("pass", [1, 2, 6])}
    assert "2 compiled functions: 2 pass" in done.stderr


@slow
def test_later_calls_of_a_new_form_are_checked_and_pytorch_still_knows_its_wrappers(run):
    program = """
        import atexit, pickle, torch
        import backends

        class Mine:
            pass

        atexit.register(lambda: print(len(pickle.dumps(Mine())) > 0))
        short_is_wrong = backends.wrapping(lambda results, _: [results[0] + (len(results[0]) < 4)])
        step = torch.compile(lambda batch: batch["x"].sin(), backend=short_is_wrong)
        for size in (4, 4, 4, 4, 4, 3):
            step({"x": torch.ones(size)})
        batch = {"x": torch.zeros(1)}
        print(torch.compile(step, backend="eager")(batch), torch.compiler.disable(step)(batch))
    """
    done, summary = run(program, "fuseproof", "watch", "--out", "out.json", "test_it.py")
    assert done.stdout == "tensor([0.]) tensor([0.])\nTrue\n", done.stderr
    assert [check["call"] for check in summary["functions"][0]["checks"] if check["verdict"] == "fail"] == [6]


@slow
def test_a_wrong_gradient_is_found_and_reduced(run, tmp_path):
    flags = "--out", "out.json", "--reduce", "repros"
    done, summary = run(TRAINING, "fuseproof", "watch", *flags, "-m", "test_it", "tanh_with_a_wrong_gradient")
    assert done.returncode == 1
    assert overview(summary)["Sequential"] == ("fail", [1])
    [script] = (tmp_path / "repros").iterdir()
    assert script.name in done.stderr and ".backward(" in script.read_text()


@pytest.mark.parametrize(
    ("text", "said"),
    [("print('hello')", "nothing was checked"), ("raise KeyError('mine')", "KeyError: 'mine'")],
)
def test_a_program_that_compiles_nothing_has_no_verdict(run, text, said):
    done, _ = run(text, "fuseproof", "watch", "test_it.py")
    assert done.returncode == 3 and said in done.stderr and "runpy" not in done.stderr


@pytest.mark.parametrize(
    "words", [[], ["python", "test_it.py"], ["--cals", "2", "test_it.py"], ["--out", "no/x", "test_it.py"]]
)
def test_bad_usage_is_refused_before_the_program_runs(run, words):
    done, _ = run("print('ran')", "fuseproof", "watch", *words)
    assert (done.returncode, done.stdout) == (2, "")


PYTEST = sys.executable, "-m", "pytest", "-p", "fuseproof.watching.pytest_plugin"


def test_pytest_fails_on_a_wrong_result_that_no_test_asserts(run):
    done, summary = run(TESTS, *PYTEST, "--fuseproof", "--fuseproof-out=out.json")
    assert done.returncode == 1 and "4 passed" in done.stdout
    assert overview(summary) == {"Linear": ("pass", [1, 1]), "squash": ("fail", [1])}
    assert "made by test_it.py::test_wrong" in done.stdout and "first wrong stage: sigmoid_for_tanh" in done.stdout


@slow
@pytest.mark.parametrize(
    ("flags", "status"), [([], 0), (["--fuseproof", "-k", "right"], 0), (["--fuseproof", "-k", "without"], 5)]
)
def test_pytest_succeeds_only_if_something_was_checked(run, flags, status):
    assert run(TESTS, *PYTEST, *flags)[0].returncode == status


SHIFTING = """
    import torch

    @torch.compile
    def shift(a):
        a[1:] = a[:-1].clone()

    @torch.compile
    def double(a):
        return a * 2

    for _ in range(2):
        shift(torch.randn(3))
        double(torch.randn(3))
"""


@pinned
@hides_a_short_race
def test_a_race_that_the_calls_do_not_show_is_found_by_proof(run):
    done, summary = run(SHIFTING, "fuseproof", "watch", "--out", "out.json", "test_it.py")
    assert done.returncode == 1, done.stderr
    proofs = {each["function"]: (each["verdict"], each["proof"], len(each["proofs"])) for each in summary["functions"]}
    assert proofs == {"shift": ("fail", "unsafe", 1), "double": ("pass", "safe", 1)}
    assert "proved, but not seen, in call 1" in done.stderr
    assert "a[1:] = a[:-1].clone()" in done.stderr


@pinned
@slow
def test_proofs_are_made_under_pytest_and_can_be_left_out(run):
    assert run(SHIFTING, "fuseproof", "watch", "--no-prove", "test_it.py")[0].returncode == 0
    tests = SHIFTING.replace("for _ in range(2):", "def test_both():")
    command = (sys.executable, "-m", "pytest", "-p", "fuseproof.watching.pytest_plugin", "--fuseproof")
    assert run(tests, *command)[0].returncode == 1
    assert run(tests, *command, "--fuseproof-no-prove")[0].returncode == 0
