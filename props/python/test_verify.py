"""`fuseproof.verify`: what it proves, what it refutes, and what it leaves open."""

import copy
import json
import os
import pickle
import subprocess
import sys
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from conftest import pinned, slow
from decoder import decoder

import fuseproof
from fuseproof import verify


def shift(a):
    a[1:] = a[:-1].clone()


def flip(a, b):
    b.index_add_(0, torch.arange(3), a)
    b.copy_(b.flip(0))


def test_a_safe_proof_says_what_it_covers_and_assumes(tmp_path):
    model, call = decoder()
    before = copy.deepcopy(call)
    proof = verify(model, call, backward=False)
    assert proof, proof
    assert {name: each["verdict"] for name, each in proof.obligations.items()} == dict.fromkeys(
        ("memory", "results", "effects", "values"), "safe"
    )
    assert min(proof.checked.values()) > 0
    assert any("generated code" in assumption for assumption in proof.assumed)
    assert all(assumption in repr(proof) for assumption in proof.assumed)
    assert json.loads(pickle.loads(pickle.dumps(proof)).to_json())["verdict"] == "safe"
    torch.testing.assert_close(call, before, rtol=0, atol=0)
    proof.write_html(tmp_path / "proof.html")
    assert "<svg" in (tmp_path / "proof.html").read_text()


def pooled(x, w):
    y = F.max_pool2d(F.pad(F.conv2d(x, w), (1, 1, 1, 1), mode="reflect").relu(), 2, 1)
    return torch.cat([y.roll(1, -1), F.layer_norm(y, y.shape[-1:])], 1).softmax(-1)


@pytest.mark.parametrize(
    "options",
    [
        {"backward": True},
        {"backward": True, "device": "cuda"},
        {"dynamic": True},
        {"options": {"memory_planning": True, "cpp.threads": 4}},
    ],
    ids=str,
)
def test_masks_remainders_libraries_and_pools_are_proved(options):
    needs = options.get("backward", False)
    calls = [
        (torch.randn(2, 3, n, n, requires_grad=needs), torch.randn(4, 3, 2, 2, requires_grad=needs)) for n in (6, 7)
    ]
    proof = verify(pooled, *calls[: 1 + ("dynamic" in options)], **options)
    assert proof, proof
    assert proof.checked["plans"] == 1 + (needs or "dynamic" in options)


@pinned
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(("function", "guilty"), [(shift, "reinplacing"), (flip, "fusion")])
def test_a_race_is_refuted_at_three_elements(function, guilty, device, tmp_path):
    proof = verify(function, tuple(torch.zeros(3) for _ in range(function.__code__.co_argcount)), device=device)
    witness = proof.witness
    assert (proof.verdict, witness["obligation"], witness["hazard"], witness["pass"]) == (
        "unsafe",
        "memory",
        "race",
        guilty,
    )
    assert witness["buffers"] == [function.__code__.co_varnames[function.__code__.co_argcount - 1]]
    assert witness["element"] in range(3)
    assert witness["lines"][-1]["text"] in ("a[1:] = a[:-1].clone()", "b.copy_(b.flip(0))")
    proof.write_html(tmp_path / "race.html")
    assert 'class="spot"' in (tmp_path / "race.html").read_text()


@pytest.mark.parametrize("device", ["cpu", torch.device("cuda", 0)], ids=str)
def test_the_offset_of_a_maximum_is_not_taken_to_reach_the_padding(device):
    def function(x):
        _, positions = F.max_pool2d(x, 3, 2, 1, return_indices=True)
        return x.flatten(2).gather(2, positions.flatten(2))

    proof = verify(function, (torch.randn(1, 2, 8, 8),), device=device)
    assert proof, proof


def test_the_parts_of_a_foreach_kernel_are_proved_for_a_gpu():
    def function(xs, ys):
        torch._foreach_add_(xs, torch._foreach_mul(ys, 2))

    xs, ys = ([torch.randn(5), torch.randn(3, 7)] for _ in range(2))
    proof = verify(function, (xs, ys), device="cuda")
    assert proof, proof


def test_a_proof_for_a_gpu_says_how_it_may_differ():
    proof = verify(lambda x: x.softmax(-1) + torch.tensor([1.0, 2.0]), (torch.randn(4096, 2),), device="cuda")
    assert proof, proof
    assert "H100" in repr(proof)


@pinned
def test_a_stale_guard_is_refuted_although_the_calls_own_data_hide_it(tmp_path):
    def function(a, b):
        a.zero_()
        return -b

    both = torch.zeros(3)
    proof = verify(function, (torch.zeros(2), torch.zeros(2)), (both[:2], both[1:]))
    assert (proof.verdict, proof.witness["obligation"], proof.witness["where"]) == (
        "unsafe",
        "effects",
        "call 2",
    ), proof
    assert proof.witness["counterexample"].startswith("on random data")
    assert not both.any()
    proof.write_html(tmp_path / "guard.html")
    assert "The compiled code" in (tmp_path / "guard.html").read_text()


@pinned
def test_an_argument_that_is_saved_for_backward_and_then_written_is_refuted():
    def function(new, cache, count):
        positions = torch.arange(4) + count
        count.add_(4)
        return cache.index_copy(0, positions, new)

    proof = verify(function, (torch.randn(4, requires_grad=True), torch.zeros(16), torch.tensor([2])), backward=True)
    assert proof.verdict == "unsafe", proof
    assert "partition" in proof.witness["pass"]
    assert "count.add_(4)" in repr(proof)


@pinned
def test_a_rewrite_of_arithmetic_is_listed_with_its_line():
    proof = verify(lambda a: (a @ a).add(a, alpha=2), (torch.randn(4, 4),))
    assert proof, proof
    assert any("add to addmm" in each and "test_verify.py:" in each for each in proof.assumed)


@pinned
def test_a_difference_that_no_data_show_is_unknown():
    def function(a):
        a.unfold(0, 2, 2).neg_()

    proof = verify(function, (torch.randn(4),))
    assert (proof.verdict, proof.witness, proof.suspicion["obligation"]) == ("unknown", None, "effects"), proof


@pinned
def test_a_hazard_on_a_value_that_cannot_matter_is_only_suspected():
    def function(a):
        a.sub_(a)
        a.transpose(0, 2).copy_(a.clone())
        return a + a.transpose(0, 2)

    proof = verify(function, (torch.arange(64).view(4, 4, 4),))
    assert (proof.verdict, proof.suspicion["hazard"]) == ("unknown", "race"), proof


@pinned
@pytest.mark.parametrize(("writes", "verdict"), [(False, "unknown"), (True, "unsafe")])
def test_sharing_at_a_graph_break_is_unsafe_only_if_it_shows(writes, verdict):
    def function(a):
        b = a + 0
        torch._dynamo.graph_break()
        return (b.neg_() if writes else b) * 2

    assert verify(function, (torch.randn(4),)).verdict == verdict


def test_a_custom_operator_is_an_opaque_function_with_its_schema():
    @torch.library.custom_op("verified::halve", mutates_args=["x"])
    def halve(x: torch.Tensor, by: torch.Tensor) -> torch.Tensor:
        return x.div_(by).sum()

    halve.register_fake(lambda x, by: x.new_empty(()))

    def function(x, y):
        old = x.sin()
        return halve(x[1:], y) + old + x

    proof = verify(function, (torch.randn(4), torch.randn(3)))
    assert proof, proof


def test_a_function_that_runs_its_own_backward_pass_has_that_proved():
    layer = torch.nn.Linear(4, 4)
    optimiser = torch.optim.AdamW(layer.parameters(), foreach=True)

    def step(x):
        layer(x).square().sum().backward()
        optimiser.step()

    proof = verify(step, (torch.randn(2, 4),))
    assert proof, proof
    assert proof.checked["plans"] == proof.checked["graphs"] + 1
    assert not optimiser.state


def raises(x):
    raise ValueError("not today")


@pytest.mark.parametrize(
    ("function", "options", "reason"),
    [
        (lambda x: 1, {}, "nothing was compiled"),
        (raises, {}, "not today"),
        (lambda x: x.sin(), {"backward": True}, "no backward pass"),
        (lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), {}, "cond"),
        (lambda x: x.nonzero(), {"fullgraph": True}, "the data decide"),
    ],
    ids=["no graph", "error", "no gradient", "cond", "nonzero"],
)
def test_what_is_not_proved_is_never_safe(function, options, reason):
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        proof = verify(function, (torch.randn(3),), **options)
    assert proof.verdict == "unknown"
    assert reason in proof.reason
    assert not proof


def test_a_line_of_the_wrapper_that_is_not_understood_is_not_left_out():
    from torch._inductor.codegen.wrapper import PythonWrapperCodegen

    def generate_return(code, names):
        code.wrapper_call.writelines(["os.getpid()", f"return ({', '.join(names)},)"])

    with mock.patch.object(PythonWrapperCodegen, "generate_return", generate_return):
        proof = verify(torch.nn.SiLU(), (torch.randn(3),))
    assert (proof.verdict, proof.reason) == ("unknown", "the wrapper has the line `os.getpid()`")


def test_another_release_or_back_end_is_refused():
    with pytest.raises(fuseproof.UnsupportedError, match="only Inductor"):
        verify(shift, (torch.zeros(3),), backend="aot_eager")
    with mock.patch.object(torch, "__version__", "2.9.1"), pytest.raises(fuseproof.UnsupportedError, match="2.9.1"):
        verify(shift, (torch.zeros(3),))


def test_without_isolation_the_hooks_and_the_state_are_put_back():
    captured = torch.zeros(3)

    def function(x):
        captured.add_(x)
        return captured * 2, F.dropout(x)

    generator = torch.get_rng_state()
    assert verify(function, (torch.ones(3),), isolate=False)
    assert not captured.any()
    assert torch.equal(generator, torch.get_rng_state())
    assert torch.compile(function)(torch.ones(3))[0].tolist() == [2, 2, 2]


@slow
def test_no_cpp_compiler_is_needed(tmp_path):
    program = (
        "import torch, fuseproof; assert fuseproof.verify(torch.nn.LayerNorm(64), (torch.randn(8, 64),), backward=True)"
    )
    environment = os.environ | {"CXX": str(tmp_path / "none"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
