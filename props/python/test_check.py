"""What `fuseproof.check` calls a failure, and what it refuses to call a pass."""

import argparse
import collections
import dataclasses
import json
import random

import backends
import pytest
import torch
from backends import replacing, wrapping

from fuseproof import Call, assert_correct, check


def kinds(report):
    return [(each.kind, each.tensor) for each in report.differences]


def mlp():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 4))


def test_a_pass_says_what_it_compared():
    report = check(mlp(), (torch.randn(3, 8),), (torch.randn(5, 8),), backward=True, backend="aot_eager")
    assert report.verdict == "pass" and report and report.first_wrong_stage is None
    assert report.elements == 8 * 4 + 2 * sum(each.numel() for each in mlp().parameters())
    assert 0 < report.resolution < 1e-4
    assert "resolution" in repr(report)
    assert json.loads(report.to_json())["graphs"] == 2


def test_an_error_just_above_the_resolution_is_seen():
    model, x = mlp(), torch.randn(3, 8)
    resolution = check(model, (x,), backend="eager").resolution
    report = check(model, (x,), backend=wrapping(lambda results, _: [results[0] * (1 + 4 * resolution)]))
    assert kinds(report) == [("value", "result")]


def test_a_wrong_value_is_reported_with_its_place_its_stage_and_its_line():
    def f(x, scale):
        return {"kept": x, "parts": [x + 1, (x * scale).tanh()]}

    report = check(f, Call(torch.randn(4), scale=2), backend=backends.sigmoid_for_tanh)
    assert kinds(report) == [("value", "result['parts'][1]")]
    assert report.first_wrong_stage == "sigmoid_for_tanh" and report.stages["Dynamo"] == "pass"
    assert "(x * scale).tanh()" in repr(report)
    assert not report


def test_one_wrong_element_of_a_large_tensor_is_found_in_its_place():
    def spoil(results, _):
        results[0][2, 900, 7] += 0.01
        return results

    [difference] = check(lambda x: x.sin(), (torch.randn(3, 1000, 1000),), backend=wrapping(spoil)).differences
    assert (difference.details["index"], difference.details["wrong_elements"]) == ([2, 900, 7], 1)


def test_what_is_exact_is_held_to_its_last_bit():
    nudge = wrapping(lambda results, _: [results[0].nextafter(results[0] + 1)])
    assert check(lambda x: x.flip(0).relu(), (torch.randn(9),), backend=nudge).verdict == "fail"
    assert check(lambda x: x.flip(0).relu(), (torch.randn(9),), backend="eager").resolution == 0


def test_a_write_outside_a_view_is_seen():
    def scribble(results, inputs):
        inputs[0].as_strided((1,), (1,), 7).add_(1)
        return results

    report = check(lambda x: x * 2, (torch.zeros(8)[:4],), backend=wrapping(scribble))
    assert kinds(report) == [("value", "the storage of x")]


def test_a_lost_write_to_a_buffer_or_a_captured_tensor_is_seen():
    total = torch.zeros(3)

    def f(x):
        total.add_(x)
        return x + 1

    assert kinds(check(f, (torch.ones(3),), backend=replacing("add_", torch.add))) == [("value", "total")]
    norm = torch.nn.BatchNorm1d(3)
    report = check(norm, (torch.randn(4, 3),), backend=replacing("add_", torch.add))
    assert kinds(report) == [("value", "self.num_batches_tracked")]


@pytest.mark.parametrize(
    ("change", "kind"),
    [(torch.Tensor.double, "dtype"), (torch.Tensor.flatten, "shape")],
)
def test_the_form_of_a_result_is_compared(change, kind):
    report = check(lambda x: x + 1, (torch.ones(2, 2),), backend=wrapping(lambda results, _: [change(results[0])]))
    assert kinds(report) == [(kind, "result")]


def test_sharing_is_compared_although_the_values_agree():
    assert kinds(check(lambda x: x.clone(), (torch.ones(3),), backend=backends.no_clone)) == [("sharing", "result")]


def test_arguments_that_share_a_storage_still_do_in_each_run():
    def f(a, b):
        a.add_(1)
        return b * 2

    def unshared(graph, _):
        return lambda a, b: graph(a, b.clone())

    x = torch.zeros(6)
    assert check(f, (x[:4], x[2:]), backend="eager").verdict == "pass"
    assert check(f, (x[:4], x[2:]), backend=unshared).verdict == "fail"


def test_gradients_are_compared_only_when_asked_for():
    arguments = mlp(), (torch.randn(3, 8),)
    assert check(*arguments, backend=backends.tanh_with_a_wrong_gradient).verdict == "pass"
    report = check(*arguments, backward=True, backend=backends.tanh_with_a_wrong_gradient)
    assert kinds(report) == [("gradient", "the gradient of self.0.weight"), ("gradient", "the gradient of self.0.bias")]


@dataclasses.dataclass
class Output:
    is_positive: bool


class Scorer:
    def __init__(self, scores):
        self.scores = scores

    def __call__(self):
        return self.scores


@pytest.mark.parametrize(
    "pack", [Scorer, lambda y: collections.UserDict(y=y), lambda y: Output(bool(y > 0)), lambda y: {int(y * 9)}]
)
def test_a_result_is_found_in_any_object(pack):
    def f(x):
        return x + 1, pack(x.tanh())

    assert check(f, (torch.tensor(-1.0),), backend=backends.sigmoid_for_tanh).verdict == "fail"


def test_gradients_flow_from_what_is_left_in_an_object_and_to_what_has_a_history():
    state, weight = argparse.Namespace(), torch.randn(3, requires_grad=True)

    def with_an_auxiliary_loss(x):
        state.loss = x.tanh().sum()
        return x * 2

    options = {"backward": True, "backend": backends.tanh_with_a_wrong_gradient}
    assert kinds(check(with_an_auxiliary_loss, (weight,), **options)) == [("gradient", "the gradient of x")]
    assert kinds(check(lambda xs: xs[0].tanh(), ([weight * 2],), **options)) == [("gradient", "the gradient of xs[0]")]
    assert weight.grad is None


def test_a_step_with_its_own_backward_pass_has_its_gradients_compared():
    def step(x):
        loss = x.tanh().sum()
        loss.backward()
        return loss

    call = (torch.randn(3, requires_grad=True),)
    assert check(step, call, backward=True, backend="eager").verdict == "pass"
    report = check(step, call, backward=True, backend=backends.tanh_with_a_wrong_gradient)
    assert kinds(report) == [("gradient", "x.grad")]


def test_the_back_end_that_is_asked_for_is_the_one_that_is_checked():
    class Squash(torch.nn.Module):
        def forward(self, x):
            return x.tanh()

    in_place, by_forward, call = Squash(), Squash(), (torch.randn(3),)
    in_place.compile(backend="eager")
    by_forward.forward = torch.compile(by_forward.forward, backend="eager")
    decorated = torch.no_grad()(torch.compile(lambda x: x.tanh(), backend="eager"))
    for function in (in_place, by_forward, decorated, torch.compile(Squash(), backend="eager")):
        assert check(function, call, backend=backends.sigmoid_for_tanh).first_wrong_stage == "sigmoid_for_tanh"


def test_a_later_call_is_judged_too():
    def stale(graph, _):
        first = []
        return lambda *inputs: (first.append(graph(*inputs)), [x.clone() for x in first[0]])[1]

    report = check(lambda x: x + 1, (torch.ones(2),), (torch.zeros(2),), backend=stale)
    assert [each.call for each in report.differences] == [2]


def test_an_error_on_one_side_only_is_a_failure():
    def pick(x, index):
        return x.index_select(0, index)

    clamping = replacing("index_select", lambda x, axis, index: x.index_select(axis, index.clamp(max=2)))
    assert kinds(check(pick, (torch.ones(3), torch.tensor([5])), backend=clamping)) == [("missing error", "")]
    assert kinds(check(lambda x: x.cos(), (torch.ones(3),), backend=backends.raising_at_cos)) == [("error", "")]


def test_a_crash_is_a_finding():
    report = check(lambda x: x.cos(), (torch.ones(3),), backend=backends.crashing_at_cos)
    assert kinds(report) == [("crash", "")] and "SIGSEGV" in report.differences[0].message


@torch.compiler.disable
def left_to_eager_mode(x):
    return x + 1


def refusing(graph, _):
    raise NotImplementedError("not today")


@pytest.mark.parametrize(
    ("function", "options", "reason"),
    [
        (lambda x: left_to_eager_mode(x), {}, "nothing was compiled"),
        (lambda x: x + 1, {"disable": True}, "nothing was compiled"),
        (lambda x: x + 1, {"backend": refusing}, "torch.compile gave up"),
        (lambda x: (x + 1)[:0], {}, "nothing was compared"),
        (lambda x: x + 1, {"backward": True}, "no gradient was compared"),
        (lambda x: (-x).log(), {}, "NaN"),
        (lambda x: x @ x[:2], {}, "nothing was compared"),
    ],
)
def test_nothing_compiled_or_nothing_compared_is_no_pass(function, options, reason):
    report = check(function, (torch.ones(3),), **{"backend": "eager"} | options)
    assert report.verdict == "unknown" and reason in report.reason and not report


def test_random_operators_draw_the_same_numbers_or_the_answer_is_unknown():
    def f(x):
        return torch.nn.functional.dropout(x, 0.5).tanh() + random.random()

    def drawing_more(graph, _):
        return lambda *inputs: (torch.rand(1), graph(*inputs))[1]

    x = torch.randn(64)
    assert check(f, (x,), backend="aot_eager").verdict == "pass"
    assert check(f, (x,), backend=backends.sigmoid_for_tanh).verdict == "fail"
    assert check(f, (x,), backend=drawing_more).verdict == "unknown"


def test_a_function_that_depends_on_a_file_raises_no_alarm(tmp_path):
    @torch.compiler.disable
    def count():
        with open(tmp_path / "runs", "a") as runs:
            runs.write(".")
            return runs.tell()

    assert check(lambda x: x + count(), (torch.arange(3),), backend="eager").verdict == "unknown"


def test_a_coarse_check_says_how_to_run_it_in_f32():
    assert ".float()" in repr(check(mlp().bfloat16(), (torch.randn(3, 8).bfloat16(),), backend="eager"))
    assert ".float()" not in repr(check(mlp(), (torch.randn(3, 8),), backend="eager"))


def test_assert_correct_raises_the_report():
    x = torch.randn(3)
    assert assert_correct(lambda x: x.tanh(), (x,), backend="eager").verdict == "pass"
    with pytest.raises(AssertionError, match="first wrong stage: sigmoid_for_tanh"):
        assert_correct(lambda x: x.tanh(), (x,), backend=backends.sigmoid_for_tanh)
    with pytest.raises(AssertionError, match="unknown"):
        assert_correct(lambda x: x, (x,), backend="eager")


def test_the_users_text_stays_text_in_a_notebook():
    report = check(lambda x: {"<script>": x.tanh()}, (torch.ones(1),), backend=backends.sigmoid_for_tanh)
    assert "&lt;script&gt;" in report._repr_html_() and "<script>" not in report._repr_html_()


def test_a_mistake_in_the_call_is_an_error():
    with pytest.raises(TypeError, match="tuple of arguments"):
        check(torch.sin, torch.ones(3))
    with pytest.raises(TypeError, match="bakend"):
        check(torch.sin, (torch.ones(3),), bakend="eager")
