"""Right code on which a simpler comparison raises an alarm. Where a bound allows for it, a real error is still seen."""

import time

import numpy
import pytest
import torch
from backends import replacing, wrapping
from conftest import slow

from fuseproof import check

off_by_a_percent = wrapping(lambda results, _: [x * 1.01 if x.is_floating_point() else x for x in results])


@pytest.mark.parametrize("foreach", [False, pytest.param(True, marks=slow)])
def test_the_f32_bias_correction_of_a_compiled_adam(foreach):
    weight = torch.nn.Parameter(torch.zeros(64))
    weight.grad = torch.randn(64)
    optimizer = torch.optim.Adam([weight], foreach=foreach)
    assert check(lambda: optimizer.step(), backend="eager").verdict == "pass"
    too_far = wrapping(lambda results, _: (weight.data.mul_(1.01), results)[1])
    assert check(lambda: optimizer.step(), backend=too_far).verdict == "fail"


def test_what_compiling_does_to_pytorchs_own_objects():
    operator = torch.ops.aten._safe_softmax.default
    assert check(lambda x: operator(x, 0), (torch.randn(4),), backend="aot_eager").verdict == "pass"
    assert check(lambda x: operator(x, 0), (torch.randn(4),), backend=off_by_a_percent).verdict == "fail"


def test_numpy_code_which_dynamo_translates():
    def f(a):
        return numpy.sum(numpy.sin(a) * a, axis=0)

    call = (numpy.random.default_rng(0).normal(size=(40, 8)),)
    assert check(f, call, backend="eager").verdict == "pass"
    assert check(f, call, backend=off_by_a_percent).verdict == "fail"


def test_the_gradient_of_a_cond():
    def f(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))

    call = (torch.ones(3, requires_grad=True),)
    assert check(f, call, backward=True, backend="aot_eager").verdict == "pass"
    assert check(f, call, backward=True, backend=off_by_a_percent).verdict == "fail"


def test_a_result_that_is_the_time_taken():
    def f(x):
        start = time.perf_counter()
        return x.sin(), time.perf_counter() - start

    assert check(f, (torch.ones(3),), backend="eager").verdict == "unknown"
    assert check(f, (torch.ones(3),), backend=off_by_a_percent).verdict == "fail"


def test_weights_that_autocast_has_cast_already():
    layer, x = torch.nn.Linear(4, 4), torch.randn(3, 4)
    with torch.autocast("cpu", torch.bfloat16):
        layer(x)
        assert check(layer, (x,), backward=True, backend="aot_eager").verdict != "fail"


def test_a_relu_whose_operand_rounds_to_either_side_of_zero():
    def f(x, y):
        return (x * 3 - y).relu()

    def nudged(graph, _):
        return lambda x, y: graph(x, y.nextafter(y - 1))

    x = torch.rand(500) + 1
    y = torch.where(torch.arange(500) < 40, x * 3, x)
    assert check(f, (x.requires_grad_(), y), backward=True, backend=nudged).verdict == "pass"
    leaky = replacing("relu", lambda z: z.relu() + (z - z.detach()) / 100)
    y = y + torch.where(torch.arange(500) < 40, 0, torch.randn(500).sign())
    assert check(f, (x, y.detach()), backward=True, backend=leaky).verdict == "fail"


def test_rounding_to_decimals_which_may_multiply_or_divide():
    def f(x):
        return x.round(decimals=3)

    call = (torch.arange(1, 200) / 7,)
    assert check(f, call, backend=replacing("round", lambda x, decimals: (x * 1000).round() * 0.001)).verdict == "pass"
    assert check(f, call, backend=replacing("round", lambda x, decimals: (x * 1000).floor() / 1000)).verdict == "fail"


def test_counts_that_are_held_in_floats_stay_exact():
    def f(scores):
        ends = torch.histc(scores.exp().argmax(1).float(), 4, 0, 3).cumsum(0, dtype=torch.int32)
        return scores.exp()[ends - 1]

    torch.manual_seed(0)
    assert check(f, (torch.randn(32, 4),), backend=off_by_a_percent).verdict == "fail"


@slow
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.round(decimals=3),
        lambda x: torch.full_like(x, 0.1).flatten().cumsum(0),
        lambda x: torch.nn.functional.gelu(x - 5),
        lambda x: (x + 1000).var(1),
        lambda x: (x.bfloat16() * 3 + 1).softmax(1).topk(3).values,
        lambda x: torch.nn.functional.dropout(x.exp()),
    ],
)
def test_inductors_own_rounding(function):
    torch.manual_seed(0)
    assert check(function, (torch.randn(64, 256),)).verdict != "fail"
