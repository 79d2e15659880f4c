"""What a case cannot say raises UnsupportedError, and an error of the user's own stays theirs."""

import contextlib

import pytest
import torch
import torch.nn.functional as F
from torch._higher_order_ops import while_loop

from fuseproof import UnsupportedError, export


def swallowing(x):
    with contextlib.suppress(Exception):
        x = x.cummax(0).values
    return x + 1


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x.add_(1).cummax(0), "aten.cummax"),
        (lambda x: x.topk(2, sorted=False), "aten.topk.*order"),
        (lambda x: F.max_pool1d(x[None], 2, return_indices=True)[1] + 1, "result of aten.max_pool2d"),
        (lambda x: x[x > 0], "aten.index.*boolean mask"),
        (lambda x: F.dropout(x), "random"),
        (lambda x: x.to(torch.int16), "int16"),
        (lambda x: x * 1j, "1j"),
        (lambda x: x.to_sparse(), "aten._to_sparse"),
        (lambda x: x.to("meta"), "meta tensor"),
        (lambda x: x.resize_(100), "aten.resize_"),
        (lambda x: x.expand(1 << 26, 3).sum(), "at most 2.27"),
        (lambda x: x.view([3] + [1] * 32), "33 axes"),
        (lambda x: x.to(torch.int8) + 1000, "aten.add.*1000 does not fit in i8"),
        (lambda x: x.as_strided([2], [2]).copy_(x[1:]), "reads elements that it also writes"),
        (lambda x: x.index_put([torch.tensor([0, 0])], torch.tensor([1.0, 2.0])), "different values at one index"),
        (lambda x: while_loop(lambda x: x.sum() < 5, lambda x: (x + 1,), (x,)), "while_loop"),
        (swallowing, "aten.cummax"),
    ],
)
def test_what_is_unsupported_is_named_and_nothing_is_lost(function, words, tmp_path):
    x = torch.ones(3)
    (tmp_path / "case.fuse").write_text("old")
    with pytest.raises(UnsupportedError, match=rf"test_export_refusals.py:\d+: cannot export .*{words}"):
        export(function, x, tmp_path / "case.fuse")
    assert x.tolist() == [1, 1, 1]
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.eye(2).to_sparse(), "sparse_coo"),
        (lambda: torch.ones(2, device="meta"), "meta tensor"),
        (lambda: torch.ones(2, dtype=torch.complex64), "complex64"),
    ],
)
def test_an_unusual_tensor_is_refused_whether_it_is_passed_or_captured(make, words):
    tensor = make()
    with pytest.raises(UnsupportedError, match=words):
        export(lambda x: x * 2, tensor)
    with pytest.raises(UnsupportedError, match=f"aten.mul.*{words}"):
        export(lambda: tensor * 2, ())


def test_code_without_a_result_is_refused():
    with pytest.raises(UnsupportedError, match="nothing to compare"):
        export(lambda x: (x + 1).neg_().shape, torch.ones(3))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.add_(1) @ torch.ones(4),
        lambda x: x.add_(1).topk(9),
        lambda x: F.nll_loss(x[None], torch.tensor([7])),
        lambda x: x.addmv_(torch.ones(2, 2), x),
        lambda x: x.sum().backward(),
        lambda x: {}["missing"],
    ],
)
def test_the_users_own_error_stays_theirs(function):
    with pytest.raises((RuntimeError, LookupError)) as eager:
        function(torch.ones(3))
    x = torch.ones(3)
    with pytest.raises(eager.type) as exported:
        export(function, x)
    assert (str(exported.value), x.tolist()) == (str(eager.value), [1, 1, 1])
