"""An exported case holds the real data, in its text or in a file beside it."""

import json
import math
import os
import struct
from pathlib import Path

import pytest
import torch
from conftest import run_script, slow
from exported import assert_same, reference_result

from fuseproof import UnsupportedError, export


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("has_path", [False, True])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_data_read_back_bit_for_bit(dtype, has_path, fuseproof, tmp_path):
    bits = (
        torch.arange(-(1 << 15), 1 << 15).short() if dtype.itemsize == 2 else torch.arange(-9999, 9999).int() * 214741
    )
    inputs = [bits.view(dtype)[~bits.view(dtype).isnan()], torch.tensor([0.0, 0.0, -0.0], dtype=dtype)]
    path = tmp_path / "case.fuse"
    path.write_text(export(lambda *xs: [x.view(torch.uint8) for x in xs], inputs, path if has_path else None))
    assert (tmp_path / "case.safetensors").exists() == has_path
    outputs = fuseproof("run", "case.fuse", "--backend", "ref")[1]["outputs"]
    assert [output["values"] for output in outputs] == [x.view(torch.uint8).tolist() for x in inputs]


def test_large_inputs_keep_their_values_their_strides_and_their_sharing(fuseproof, tmp_path):
    table = torch.arange(5000.0).numpy()

    def function(a, b, ids, mask):
        a[0] += 1
        return b[:, 0] + 0, ids[-3:] + 0, mask.sum(), torch.tensor(table)[-2:] * 2

    base = torch.randn(80, 80)
    inputs = base, base.t()[1:], torch.arange(5000) << 40, torch.rand(5001) < 0.3
    outputs = reference_result(function, inputs, fuseproof, tmp_path)["outputs"]
    assert_same(function(*inputs), outputs)
    assert (tmp_path / "case.fuse").stat().st_size < 2000


def test_the_file_of_data_is_in_the_safetensors_format(tmp_path):
    weight = torch.randn(100, 50, dtype=torch.float64)
    export(lambda weight: weight.sum(), weight, tmp_path / "a.b.fuse")
    data = (tmp_path / "a.b.safetensors").read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    entry = json.loads(data[8 : 8 + length])["weight"]
    assert entry == {"dtype": "F64", "shape": [100, 50], "data_offsets": [0, 40000]}
    assert data[8 + length :] == struct.pack("<5000d", *weight.flatten().tolist())


def test_without_a_path_large_data_is_refused():
    with pytest.raises(UnsupportedError, match="most of them in b.*Give export a path"):
        export(lambda a, b: a.sum() + b.sum(), (torch.randn(5), torch.randn(1100, 1000)))
    assert "full([1100, 1000], -inf" in export(torch.neg, torch.full([1100, 1000], -math.inf))


@pytest.mark.parametrize("has_old_pair", [False, True])
def test_an_error_leaves_both_files_as_they_were(has_old_pair, tmp_path, monkeypatch):
    path = tmp_path / "case.fuse"
    if has_old_pair:
        export(torch.neg, torch.randn(5000), path)
    before = files_in(tmp_path)
    with pytest.raises(UnsupportedError, match="the language refuses it"):
        export(lambda x: x.to(torch.int8) + 1000, torch.rand(5000), path)
    assert files_in(tmp_path) == before

    def replace(source, target):
        if target == path:
            raise OSError("the disk is full")
        os.replace(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(OSError, match="the disk is full"):
        export(torch.abs, torch.randn(5000), path)
    assert files_in(tmp_path) == before


def test_a_checkpoint_is_never_overwritten_but_earlier_data_is(tmp_path):
    checkpoint = struct.pack("<Q", 2) + b"{}"
    (tmp_path / "model.safetensors").write_bytes(checkpoint)
    with pytest.raises(FileExistsError, match="model.safetensors"):
        export(torch.neg, torch.randn(5000), tmp_path / "model.fuse")
    assert files_in(tmp_path) == {"model.safetensors": checkpoint}

    for size in (5000, 6000):
        export(torch.neg, torch.randn(size), tmp_path / "case.fuse")
    assert (tmp_path / "case.safetensors").stat().st_size > 4 * 6000


@slow
def test_a_case_with_a_file_of_data_runs_on_pytorch_and_gives_a_script(fuseproof, tmp_path):
    export(torch.nn.Linear(100, 50), torch.randn(2, 100), tmp_path / "case.fuse")
    assert fuseproof("check", "case.fuse", "--target", "torch")[1]["verdict"] == "pass"
    script = fuseproof("compile", "case.fuse", "--emit", "torch")[1]
    (tmp_path / "case.safetensors").unlink()
    assert run_script(script, tmp_path).returncode == 0
