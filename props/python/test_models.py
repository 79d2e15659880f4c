"""Models of `transformers` export, and the case computes what the model does."""

import runpy

import pytest
import torch
from conftest import ROOT, slow

from fuseproof import export


@slow
@pytest.mark.filterwarnings("ignore:.*holds as a constant")
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float16, 5e-3), (torch.bfloat16, 4e-2)])
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("name", ["llama", "gpt2", "bert"])
def test_the_reference_agrees_with_the_model(name, attention, dtype, tolerance, fuseproof, tmp_path):
    model = runpy.run_path(ROOT / "ci/bench/export_models.py")["model_of"](name, 2, dtype, attention)
    tokens, mask = torch.tensor([[5, 9, 77, 3], [8, 1, 1, 20]]), torch.tensor([[1, 1, 0, 0], [1, 1, 1, 1]])
    export(model, tokens, tmp_path / "case.fuse", kwargs={"attention_mask": mask})

    first, second = model(tokens, attention_mask=mask).values()
    expected = [
        first,
        *([second] if name == "bert" else (x for each in second.layers for x in (each.keys, each.values))),
    ]
    outputs = fuseproof("run", "case.fuse", "--backend", "ref")[1]["outputs"]
    for theirs, ours in zip(expected, outputs, strict=True):
        values = torch.tensor(ours["values"]).view(ours["shape"])
        torch.testing.assert_close(values, theirs.float(), rtol=0, atol=tolerance * theirs.abs().max().item())
