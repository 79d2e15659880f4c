"""`torch.library` operators become `op` definitions, and `torch.cond` becomes `if`."""

import ctypes

import pytest
import torch
from conftest import slow
from exported import assert_same, graph_of, reference_result

from fuseproof import UnsupportedError, export

OFFSETS = torch.tensor([10.0, 20.0])
CALLS = torch.zeros(())


@torch.library.custom_op("exported::affine", mutates_args=())
def affine(x: torch.Tensor, scale: float) -> tuple[torch.Tensor, torch.Tensor]:
    CALLS.add_(1)
    return x.t() * scale + OFFSETS, x.sum()


affine.register_autograd(
    lambda scale, first, second: (first.t() * scale.scale + second, None),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "scale", inputs[1]),
)


@torch.library.custom_op("exported::accumulate", mutates_args=["total"])
def accumulate(total: torch.Tensor, parts: list[torch.Tensor]) -> None:
    for part in parts:
        total.add_(affine(part, 2.0)[1])


@torch.library.custom_op("exported::lying", mutates_args=())
def lying(x: torch.Tensor) -> torch.Tensor:
    return x.mul_(2) + 1


@torch.library.custom_op("exported::by_pointer", mutates_args=())
def by_pointer(x: torch.Tensor) -> torch.Tensor:
    result = torch.zeros_like(x)
    ctypes.memmove(result.data_ptr(), x.data_ptr(), x.nbytes)
    return result


@torch.library.custom_op("exported::by_list", mutates_args=())
def by_list(x: torch.Tensor) -> torch.Tensor:
    return torch.tensor(sorted(x.tolist()))


def with_operators(x, total):
    accumulate(total[1:], [x, x * 2])
    y, _ = affine(x, 3.0)
    return y.t().view(-1), affine(x, 3.0)[0], affine(x, 4.0)[0]


def test_custom_operators_stay_calls(fuseproof, tmp_path):
    inputs, calls = (torch.randn(2, 3), torch.ones(3)), CALLS.item()
    result = reference_result(with_operators, inputs, fuseproof, tmp_path)
    assert (inputs[1].tolist(), CALLS.item()) == ([1, 1, 1], calls)
    assert_same(with_operators(*inputs), result["outputs"])
    assert_same([*inputs, CALLS, OFFSETS], result["inputs"])
    text = (tmp_path / "case.fuse").read_text()
    called = [op.removeprefix("exported::") for op in graph_of(text) if "::" in op]
    assert called == ["accumulate", "affine_2", "affine_2", "affine_3"]
    assert "op exported::accumulate(Tensor(a0!) %total, Tensor %parts, Tensor %parts_1, " in text
    assert fuseproof("check", "case.fuse")[1]["verdict"] == "pass"


def test_a_custom_operator_has_its_own_gradient(fuseproof, tmp_path):
    x = torch.randn(2, 3, requires_grad=True)
    result = reference_result(lambda x: sum(y.sum() for y in affine(x, 3.0)).backward(), x, fuseproof, tmp_path)
    assert [output["values"] for output in result["outputs"]] == [[4] * 6]


def test_a_write_that_the_schema_does_not_declare_is_found(fuseproof, tmp_path):
    export(lying, torch.ones(2), tmp_path / "case.fuse")
    status, answer = fuseproof("check", "case.fuse")
    assert status == 1
    assert "does not write %x" in answer["alarms"][0]["message"]


@pytest.mark.parametrize(("op", "words"), [(by_pointer, "by_pointer.*writes to memory"), (by_list, "tolist")])
def test_a_kernel_that_works_outside_pytorch_is_refused(op, words):
    with pytest.raises(UnsupportedError, match=rf"test_export_custom.py:\d+: cannot export .*{words}"):
        export(op, torch.tensor([2.0, 1.0]))


def with_cond(x, count):
    def then(x):
        count.add_(1)
        return torch.cond(x[0, 0] > 5, torch.cos, torch.sin, (x,)).t() + OFFSETS

    def otherwise(x):
        count.sub_(1)
        return x.t().contiguous() * 2

    return torch.cond(x.sum() > 0, then, otherwise, (x,)) + count


@pytest.mark.parametrize("sign", [1, -1])
def test_cond_keeps_both_branches(sign, fuseproof, tmp_path):
    count = torch.zeros(())
    text = export(with_cond, (torch.full([2, 3], 2.0 * sign), count))
    assert count == 0
    # The same graph is run on data that takes each path.
    for number, expected in [(2.0, torch.tensor(2.0).sin() + 1), (7.0, torch.tensor(7.0).cos() + 1), (-2.0, None)]:
        (tmp_path / "case.fuse").write_text(text.replace(f"[2, 3], {2.0 * sign}", f"[2, 3], {number}"))
        outputs = fuseproof("run", "case.fuse", "--backend", "ref")[1]["outputs"]
        assert_same([torch.full([3, 2], -5.0) if expected is None else (expected + OFFSETS).expand(3, 2)], outputs)
    assert fuseproof("check", "case.fuse")[1]["verdict"] == "pass"


def test_a_backward_pass_through_cond_keeps_the_branch_that_ran(fuseproof, tmp_path):
    def function(x):
        torch.cond(x.sum() > 0, lambda x: (x * 2).sin(), torch.cos, (x,)).sum().backward()

    x = torch.tensor([1.0, 2.0], requires_grad=True)
    with pytest.warns(UserWarning, match=r"test_export_custom.py:\d+.*only the branch that was taken"):
        result = reference_result(function, x, fuseproof, tmp_path)
    assert_same([2 * (x * 2).cos()], result["outputs"])


def test_a_branch_that_cannot_run_is_refused():
    def function(x, i):
        return torch.cond(i < 2, lambda: x.index_select(0, i), lambda: x[:1] * 0)

    with pytest.raises(UnsupportedError, match="torch.cond: the branch that is not taken raises"):
        export(function, (torch.ones(2), torch.tensor([5])))


@slow
@pytest.mark.parametrize(("function", "other"), [(with_operators, torch.ones(3)), (with_cond, torch.zeros(()))])
def test_pytorch_compiles_the_case(function, other, fuseproof, tmp_path):
    export(function, (torch.rand(2, 3), other), tmp_path / "case.fuse")
    assert fuseproof("check", "case.fuse", "--target", "torch")[1]["verdict"] == "pass"
