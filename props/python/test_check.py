"""What `fuseproof.check` calls a failure, and what it refuses to call a pass."""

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


@pytest.mark.parametrize("foreach", [False, True])
def test_the_f32_bias_correction_of_a_compiled_adam_is_no_alarm(foreach):
    weight = torch.nn.Parameter(torch.zeros(64))
    weight.grad = torch.randn(64)
    optimizer = torch.optim.Adam([weight], foreach=foreach)
    assert check(lambda: optimizer.step(), backend="eager").verdict == "pass"
    too_far = wrapping(lambda results, _: (weight.data.mul_(1.01), results)[1])
    assert check(lambda: optimizer.step(), backend=too_far).verdict == "fail"


def test_what_compiling_does_to_pytorchs_own_objects_is_no_alarm():
    operator = torch.ops.aten._safe_softmax.default
    assert check(lambda x: operator(x, 0), (torch.randn(4),), backend="aot_eager").verdict == "pass"


def test_a_coarse_check_says_how_to_run_it_in_f32():
    assert ".float()" in repr(check(mlp().bfloat16(), (torch.randn(3, 8).bfloat16(),), backend="eager"))
    assert ".float()" not in repr(check(mlp(), (torch.randn(3, 8),), backend="eager"))


@pytest.mark.parametrize("isolate", [True, False])
def test_the_users_state_is_left_as_it_was(isolate):
    model = torch.nn.Sequential(torch.nn.Linear(3, 3, bias=False), torch.nn.BatchNorm1d(3), torch.nn.Dropout())
    optimizer, history = torch.optim.Adam(model.parameters()), []
    model(torch.randn(4, 3)).square().sum().backward()

    def step(x):
        loss = model(x.mul_(2)).square().sum()
        loss.backward()
        optimizer.step()
        history.append(loss.detach())
        return loss.detach()

    x = torch.randn(4, 3)

    def everything():
        tensors = [x, torch.get_rng_state(), *model.state_dict().values(), *(p.grad for p in model.parameters())]
        return [each.tolist() for each in tensors], len(history), len(optimizer.state), random.getstate()

    before = everything()
    assert check(step, (x,), backend="eager", isolate=isolate).verdict == "pass"
    assert everything() == before


def test_a_tensor_in_shared_memory_is_left_as_it_was_after_a_crash():
    x = torch.ones(3).share_memory_()
    assert check(lambda x: x.add_(1).cos(), (x,), backend=backends.crashing_at_cos).verdict == "fail"
    assert x.tolist() == [1, 1, 1]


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
