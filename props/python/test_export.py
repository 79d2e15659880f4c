"""An exported case, run by the reference, gives what eager PyTorch gives."""

import copy
import math
from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F
from conftest import pinned, slow
from exported import assert_same, graph_of, reference_result
from torch import nn

from fuseproof import export


class Block(nn.Module):
    def __init__(self, width=16, heads=2):
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Dropout(), nn.Linear(4 * width, width))

    def forward(self, x, k_cache, v_cache, positions):
        batch, length, width = x.shape
        q, k, v = (t.view(batch, length, self.heads, -1).transpose(1, 2) for t in self.qkv(self.norm1(x)).chunk(3, -1))
        k_cache[:, :, positions] = k
        v_cache.index_copy_(2, positions, v)
        mask = torch.ones(8, 8, dtype=torch.bool).tril()[positions]
        y = F.scaled_dot_product_attention(q, k_cache, v_cache, attn_mask=mask)
        x = x + self.out(y.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(self.norm2(x))


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.RMSNorm(16)
        self.gate, self.up, self.down = nn.Linear(16, 32, False), nn.Linear(16, 32, False), nn.Linear(32, 16, False)

    def forward(self, x):
        h = self.norm(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


def adam_step(p, grad, m, v, step=3):
    m.lerp_(grad, 0.1)
    v.mul_(0.999).addcmul_(grad, grad, value=0.001)
    p.addcdiv_(m, (v.sqrt() / math.sqrt(1 - 0.999**step)).add_(1e-8), value=-0.01 / (1 - 0.9**step))


def through_strides(x):
    y = x.t() * 2
    y.t().view(-1)[1:4] = 7
    return y, y.as_strided([3], [2]), x.t().contiguous(), x.t().clone().t().reshape(-1)


def overlapping(a, b):
    a[1:] += 1
    return b, a[0] + b[0]


def everyday(x, ids):
    y = torch.stack([x, 1 - x]).max(0).values.clamp_min(0).softmax(-1)
    y[y > 0.3] = 0
    y.data.mul_(2)
    torch.add(y, torch.tensor([1.0, 2.0, 3.0, float("-inf")]), out=y)
    return {
        "y": y.half(),
        "rest": [
            F.embedding(ids, x),
            x[ids, -ids],
            x.var(1),
            F.group_norm(x, 2),
            x.norm(dim=0),
            *x.unbind(1),
            F.pad(x, (1, 0)),
            x.square().sum(),
        ],
    }


def misfit_casts(x):
    buckets = torch.zeros(4, dtype=torch.int32).copy_(x.log())
    return x.log().long(), buckets, (x * 1e30).half().to(torch.int8), (x * -100).to(torch.uint8)


def cases():
    torch.manual_seed(0)
    base = torch.randn(6, 2)
    return {
        "block": (
            Block().eval(),
            (torch.randn(2, 3, 16), torch.randn(2, 2, 8, 8), torch.randn(2, 2, 8, 8), torch.arange(2, 5)),
        ),
        "mlp": (Mlp(), (torch.randn(2, 5, 16),)),
        "adam": (adam_step, (torch.randn(4, 3), torch.randn(4, 3), torch.randn(4, 3), torch.rand(4, 3))),
        "strides": (through_strides, (torch.randn(3, 4),)),
        "overlap": (overlapping, (base, base[3:])),
        "everyday": (everyday, (torch.randn(3, 4), torch.tensor([[0, 2], [1, 1]]))),
        "casts": (misfit_casts, (torch.tensor([0.0, 2.0, -1.0, 30.0]),)),
        "encoder": (nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), (torch.randn(2, 3, 8),)),
    }


def test_an_operator_with_two_results_keeps_both(fuseproof, tmp_path):
    x = torch.tensor([0.3, -12.0, 0.0])
    export(torch.frexp, (x,), tmp_path / "case.fuse")
    assert_same(torch.frexp(x), fuseproof("run", "case.fuse", "--backend", "ref")[1]["outputs"])


@pytest.mark.parametrize("is_inference", [False, True])
@pytest.mark.parametrize("name", cases())
def test_the_reference_agrees_with_eager(name, is_inference, fuseproof, tmp_path):
    function, inputs = cases()[name]
    before = copy.deepcopy(inputs)
    with torch.inference_mode(is_inference):
        export(function, inputs, tmp_path / "case.fuse")
    torch.testing.assert_close(inputs, before, rtol=0, atol=0)

    outputs = [x for x in torch.utils._pytree.tree_leaves(function(*inputs)) if x is not None]
    status, result = fuseproof("run", "case.fuse", "--backend", "ref")
    assert status == 0, result
    assert_same(outputs, result["outputs"])
    ours = result["inputs"][: len(inputs)]
    assert_same(inputs, ours)
    theirs = [x.untyped_storage().data_ptr() for x in [*inputs, *outputs]]
    numbers = [x["storage"] for x in ours + result["outputs"]]
    assert [theirs.index(x) for x in theirs] == [numbers.index(x) for x in numbers]
    assert fuseproof("check", "case.fuse")[1]["verdict"] == "pass"


@dataclass(slots=True)
class Cache:
    keys: list[torch.Tensor]


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([1.0, 2.0]))
        self.total = torch.zeros(2)

    def forward(self, x, cache):
        cache.keys[0] = torch.cat([cache.keys[0], x])
        self.weight.data = self.weight.data * 2
        self.total = self.total + self.weight
        bits = (x + 0).view(torch.int32).data
        return x.unsqueeze_(0) * self.weight, bits + 0, Cache([-x])


def test_new_tensors_left_in_objects_are_outputs(fuseproof, tmp_path):
    decoder, x = Decoder(), torch.tensor([2.0, 0.0])
    export(decoder, (x, Cache([torch.ones(1)])), tmp_path / "case.fuse")
    assert (x.tolist(), decoder.weight.tolist()) == ([2, 0], [1, 2])
    outputs = fuseproof("run", "case.fuse", "--backend", "ref")[1]["outputs"]
    assert [output["values"] for output in outputs] == [[4, 0], [1 << 30, 0], [-2, 0], [2, 4], [2, 4], [1, 2, 0]]


@pytest.mark.parametrize("leave", [lambda x: torch.tensor(x.tolist()), lambda x: torch.from_numpy(x.numpy() * 2)])
def test_values_that_leave_pytorch_get_a_warning(leave):
    with pytest.warns(UserWarning, match=r"test_export.py:\d+ takes a tensor's values out of PyTorch"):
        export(leave, torch.ones(3))


def attention(query, key, value):
    scores = (query @ key.transpose(2, 3)) / 3.0
    return scores.softmax(1) @ value


def test_calls_stay_as_they_were_written():
    inputs = torch.randn(2, 3, 5, 4), torch.randn(2, 3, 6, 4), torch.randn(2, 3, 6, 4)
    assert graph_of(export(attention, inputs)) == ["transpose", "matmul", "div", "softmax", "matmul"]

    def function(x, w):
        return torch.matmul(x.t() * 2, w), x.t().contiguous(), x.t().reshape(-1), F.rms_norm(w, [2])

    assert graph_of(export(function, (torch.randn(3, 4), torch.randn(3, 2)))) == [
        *("transpose", "mul", "matmul"),
        *("transpose", "contiguous", "transpose", "reshape", "rms_norm"),
    ]


def test_a_product_under_autocast_keeps_its_casts(fuseproof, tmp_path):
    function = torch.autocast("cpu", torch.bfloat16)(lambda a, b: a @ b)
    inputs = torch.randn(2, 3, 4), torch.randn(4, 2)
    (output,) = reference_result(function, inputs, fuseproof, tmp_path)["outputs"]
    assert output["dtype"] == "bf16"
    assert_same([function(*inputs)], [output])


def alpha_after_layers():
    layers = nn.Sequential(*(part for _ in range(4) for part in (nn.Linear(128, 128), nn.LayerNorm(128))))

    def function(x, w):
        hidden = layers(x)
        return (hidden @ w).add(hidden, alpha=2)

    return function, (torch.randn(4, 128), torch.randn(128, 128) / 11)


def softmax_over_heads():
    return attention, (torch.randn(2, 3, 5, 4), torch.randn(2, 3, 6, 4), torch.randn(2, 3, 6, 4))


@slow
@pinned
@pytest.mark.parametrize("program", [softmax_over_heads, alpha_after_layers])
def test_an_exported_failure_still_fails(program, fuseproof, tmp_path):
    torch.manual_seed(0)
    export(*program(), tmp_path / "case.fuse")
    assert fuseproof("check", "case.fuse", "--target", "torch:eager")[1]["verdict"] == "pass"
    status, answer = fuseproof("check", "case.fuse", "--target", "torch")
    assert (status, answer["first_wrong_stage"]) == (1, "Inductor")


def test_layers_stay_one_statement_each(fuseproof, tmp_path):
    torch.manual_seed(0)
    layers = torch.nn.Sequential(
        torch.nn.Conv2d(2, 4, 3, stride=2, padding=1, groups=2),
        torch.nn.BatchNorm2d(4),
        torch.nn.Hardswish(),
        torch.nn.MaxPool2d(2, ceil_mode=True),
        torch.nn.ConvTranspose2d(4, 4, 2, stride=2),
        torch.nn.GroupNorm(2, 4),
        torch.nn.AvgPool2d(2, stride=1),
        torch.nn.AdaptiveAvgPool2d((2, 3)),
    ).eval()

    @torch.no_grad()
    def function(x, index):
        y = layers(x)
        y = F.scaled_dot_product_attention(y, y, y, is_causal=True)
        return *y.sort(descending=True), *y.topk(2), y.scatter_reduce(3, index, y, "amax").expm1()

    inputs = torch.randn(1, 2, 9, 9), torch.randint(3, (1, 4, 2, 3))
    assert_same(function(*inputs), reference_result(function, inputs, fuseproof, tmp_path)["outputs"])
    assert [op for op in graph_of((tmp_path / "case.fuse").read_text()) if op not in ("permute", "clone")] == [
        *("conv2d", "batch_norm", "hardswish", "max_pool2d", "conv_transpose2d", "group_norm", "avg_pool2d"),
        *("adaptive_avg_pool2d", "scaled_dot_product_attention", "sort", "topk", "scatter_reduce", "expm1"),
    ]
