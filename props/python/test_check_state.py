"""A check leaves the user's program as it was."""

import random
import subprocess
import sys
import textwrap
from pathlib import Path

import backends
import numpy
import pytest
import torch
from conftest import slow
from torch.utils.checkpoint import checkpoint

from fuseproof import check


@pytest.mark.parametrize("isolate", [True, False])
def test_a_training_step_leaves_nothing_behind(isolate):
    model = torch.nn.Sequential(torch.nn.Linear(3, 3, bias=False), torch.nn.BatchNorm1d(3), torch.nn.Dropout())
    optimizer, history, norms = torch.optim.SGD(model.parameters(), momentum=0.9), [], []
    model(torch.randn(4, 3)).square().sum().backward()
    model[0].weight.register_post_accumulate_grad_hook(lambda weight: norms.append(weight.grad.norm()))

    def step(x):
        loss = model(x.mul_(2)).square().sum()
        loss.backward()
        optimizer.step()
        history.append(loss.detach())
        torch.set_grad_enabled(False)
        return loss.detach()

    x = torch.randn(4, 3)

    def everything():
        tensors = [x, torch.get_rng_state(), *model.state_dict().values(), *(p.grad for p in model.parameters())]
        sizes = len(history), len(norms), len(optimizer.state)
        return [each.tolist() for each in tensors], sizes, random.getstate(), torch.is_grad_enabled()

    before = everything()
    assert check(step, (x,), backend="eager", isolate=isolate).verdict == "pass"
    assert everything() == before


@slow
def test_gradients_are_checked_although_autograd_refuses_a_fork():
    program = """
        import torch, backends, fuseproof
        from torch.utils.checkpoint import checkpoint

        # A deep nest of backward passes makes autograd start a thread, in any build.
        def nested(x, depth=70):
            return checkpoint(nested, x, depth - 1, use_reentrant=True) if depth else x * 2

        x = torch.ones(2, requires_grad=True)
        nested(x).sum().backward()
        right = fuseproof.check(torch.nn.Tanh(), (x,), backward=True, backend="aot_eager")
        crash = fuseproof.check(lambda x: x.cos(), (x.detach(),), backend=backends.crashing_at_cos)
        print(right.verdict, right.is_isolated, crash.verdict, crash.is_isolated)
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.stdout == "pass False fail True\n", done.stderr


def test_shared_memory_is_untouched_even_by_a_crash(tmp_path):
    mapped = numpy.memmap(tmp_path / "data", numpy.float32, "w+", shape=3)
    for x in (torch.zeros(3).share_memory_(), torch.from_numpy(mapped)):
        assert check(lambda x: x.add_(1).cos(), (x,), backend=backends.crashing_at_cos).verdict == "fail"
        assert x.tolist() == [0, 0, 0]


def test_open_files_are_untouched(tmp_path):
    (tmp_path / "in").write_bytes(bytes(range(99)))
    with open(tmp_path / "in", "rb", buffering=0) as source, open(tmp_path / "out", "w") as log:
        log.write("header")

        def step(x):
            print("step", file=log, flush=True)
            return x + source.read(1)[0]

        assert check(step, (torch.ones(2),), backend="eager").verdict == "unknown"
        assert source.tell() == 0
    assert (tmp_path / "out").read_text() == "header"


def test_a_check_inside_a_checkpoint_does_not_disturb_it():
    verdicts = []

    def block(x):
        if not verdicts:
            verdicts.append(check(lambda x: x.sin().sin(), (x,), backward=True, backend="eager", isolate=False).verdict)
        return x.exp()

    x = torch.zeros(2, requires_grad=True)
    checkpoint(block, x, use_reentrant=False).sum().backward()
    assert (verdicts, x.grad.tolist()) == (["pass"], [1, 1])
