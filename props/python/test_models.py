"""Models of `transformers` export, and the case computes what the model does."""

import runpy

import pytest
import torch
from conftest import ROOT, slow
from exported import assert_same, reference_result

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


@slow
@pytest.mark.filterwarnings("ignore:.*holds as a constant")
def test_t5_is_accepted_although_it_casts_an_infinity(fuseproof, tmp_path):
    from transformers import T5Config, T5ForConditionalGeneration

    torch.manual_seed(0)
    config = T5Config(vocab_size=256, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4)
    model, tokens = T5ForConditionalGeneration(config).eval(), torch.randint(256, (1, 12))

    def logits(tokens):
        return model(tokens, decoder_input_ids=tokens[:, :5]).logits

    assert_same([logits(tokens)], reference_result(logits, tokens, fuseproof, tmp_path)["outputs"])
    assert fuseproof("check", "case.fuse")[1]["verdict"] == "pass"


@slow
def test_the_safetensors_library_reads_the_weights(tmp_path):
    from safetensors.torch import load_file

    layer = torch.nn.Linear(100, 50, dtype=torch.bfloat16)
    export(layer, torch.ones(100, dtype=torch.bfloat16), tmp_path / "case.fuse")
    torch.testing.assert_close(load_file(tmp_path / "case.safetensors"), {"weight": layer.weight}, rtol=0, atol=0)
