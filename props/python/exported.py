"""What the tests of `export` share."""

import re

import torch

from fuseproof import export


def assert_same(tensors, described):
    for tensor, ours in zip(tensors, described, strict=True):
        assert ours["shape"] == list(tensor.shape)
        numbers = [float(value) if isinstance(value, str) else value for value in ours["values"]]
        wide = torch.float64 if tensor.is_floating_point() else torch.int64
        values = torch.tensor(numbers, dtype=wide).view(tensor.shape).to(tensor.dtype)
        torch.testing.assert_close(values, tensor.detach())


def reference_result(function, inputs, fuseproof, tmp_path):
    export(function, inputs, tmp_path / "case.fuse")
    status, result = fuseproof("run", "case.fuse", "--backend", "ref")
    assert status == 0, result
    return result


def graph_of(text):
    """The operators that the graph calls, in order."""
    return re.findall(r"([\w:]+)\(", text.partition("\ngraph(")[2])
