"""Inductor's loops against its final graph: what is proved, what is refuted, and what stays assumed."""

import contextlib
from unittest import mock

import pytest
import torch
from conftest import pinned, slow
from torch._inductor import lowering
from torch.nn import functional

from fuseproof import verify

aten = torch.ops.aten
prims = torch.ops.prims


def lowerings_in(proof):
    return [each for each in proof.assumed if each.startswith("the lowering of")]


def mixture(x, y, positions, cache):
    joined = torch.cat([x - y, y.sum(1, keepdim=True)], 1)
    padded = functional.pad(joined.flip(0), (1, 2)) * 3
    cache.index_put_((positions,), y[:2] + 1)
    picked = y.t().contiguous()[positions]
    return torch.softmax(padded, 1), functional.layer_norm(y, [20]), picked.relu().argmax(0), y.pow(2).mean(0).half()


def mixture_call():
    return torch.randn(12, 20), torch.randn(12, 20), torch.tensor([3, 1]), torch.zeros(4, 20)


@contextlib.contextmanager
def lowered_as(operator, wrong):
    right = lowering.lowerings[operator]
    with mock.patch.dict(lowering.lowerings, {operator: lambda *args, **kwargs: wrong(right, *args, **kwargs)}):
        yield


def lower(operator, *args):
    return lowering.lowerings[operator](*args)


# Each keeps the shapes and touches only what it may, so that no other obligation sees it.
MISTAKES = {
    "operands swapped": (aten.sub.Tensor, lambda right, a, b: right(b, a)),
    "a sum is a maximum": (aten.sum.dim_IntList, lambda _, x, *rest: lower(aten.amax.default, x, *rest)),
    "the other axis is flipped": (prims.rev.default, lambda right, x, _: right(x, [1])),
    "the padding changes sides": (aten.constant_pad_nd.default, lambda right, x, _, value: right(x, [2, 1], value)),
    "the parts of a cat change places": (aten.cat.default, lambda right, parts, dim: right(parts[::-1], dim)),
    "a transpose is a reshape": (aten.permute.default, lambda _, x, __: lower(aten.reshape.default, x, [20, 12])),
    "a scatter brings other rows": (
        aten.index_put_.default,
        lambda right, x, at, values: right(x, at, lower(prims.rev.default, values, [0])),
    ),
}


@pinned
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=slow)])
def test_the_loops_of_known_operators_are_proved(device):
    proof = verify(lambda *call: (*mixture(*call)[:2], mixture(*call)[3]), mixture_call(), device=device)
    assert proof.verdict == "safe", proof
    assert proof.obligations["values"] == {"verdict": "safe"}
    assert proof.checked["loops_with_values"] >= 4
    if device == "cpu":
        assert (lowerings_in(proof), proof.checked["loops_with_values"]) == ([], proof.checked["loops"])


@pinned
@pytest.mark.parametrize("name", [name if i < 2 else pytest.param(name, marks=slow) for i, name in enumerate(MISTAKES)])
def test_a_wrong_lowering_is_refuted_by_proof_alone(name):
    with lowered_as(*MISTAKES[name]):
        proof = verify(mixture, mixture_call())
    assert (proof.verdict, proof.obligations["values"]["verdict"]) == ("unsafe", "unsafe"), proof
    witness = proof.obligations["values"]["witness"]
    assert (witness["hazard"], witness["pass"]) == ("wrong value", "lowering")
    assert "but the graph gives" in witness["explanation"]
    assert "the loops give" in witness["counterexample"]
    assert witness["lines"][0]["file"].endswith("test_verify_values.py")


def product(a, b):
    return a.t()[:6] @ b


def through_f16(right, a, b):
    narrow = lowering.to_dtype(right(a, b), torch.float16)
    narrow.realize()
    return lowering.to_dtype(narrow, torch.float32)


@pinned
def test_the_views_that_a_library_gets_are_proved():
    call = torch.randn(8, 8), torch.randn(8, 8)
    assert lowerings_in(verify(product, call)) == []
    with lowered_as(aten.permute.default, lambda _, x, __: x):
        proof = verify(product, call)
    assert proof.verdict == "unsafe"
    assert "of operand 0 of mm is" in proof.witness["explanation"]


def test_a_rounding_that_the_graph_lacks_is_not_proved():
    with lowered_as(aten.mul.Tensor, through_f16):
        proof = verify(lambda x: x * 3 + 1, (torch.rand(9),))
    assert proof.checked["loops_with_values"] == 0 < len(lowerings_in(proof))


def test_an_operator_without_a_meaning_is_assumed_and_spoils_no_other_loop():
    def function(x, y):
        return torch.lgamma(x), y * 2 + 1

    proof = verify(function, (torch.rand(9), torch.rand(5)))
    assert proof.verdict == "safe", proof
    assert [each.split(" (")[0] for each in lowerings_in(proof)] == ["the lowering of lgamma"]
    assert (proof.checked["loops_with_values"], proof.checked["loops"]) == (1, 2)


def test_a_lowering_that_is_right_in_another_way_is_assumed_and_not_refuted():
    with lowered_as(aten.neg.default, lambda _, x: lower(aten.mul.Tensor, x, -1.0)):
        proof = verify(lambda x: -x, (torch.rand(9),))
    assert proof.verdict == "safe", proof
    assert [each.split(" (")[0] for each in lowerings_in(proof)] == ["the lowering of neg"]
