#!/usr/bin/env python3
"""Exports small Llama, GPT-2 and BERT models with seeded random weights, as FOLDER/NAME-LAYERS-DTYPE.fuse.

It needs torch and transformers, and downloads nothing.
"""

import argparse
import itertools
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
import fuseproof  # noqa: E402

NAMES = ("llama", "gpt2", "bert")
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
WIDTH, HEADS, VOCABULARY, POSITIONS, TOKENS = 64, 4, 128, 32, 8


def model_of(name: str, layers: int, dtype: torch.dtype, attention: str | None) -> Any:  # noqa: ANN401
    sizes = {
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "num_hidden_layers": layers,
        "num_attention_heads": HEADS,
        "max_position_embeddings": POSITIONS,
    }
    kind, config = {
        "llama": (transformers.AutoModelForCausalLM, {"intermediate_size": 2 * WIDTH, "num_key_value_heads": 2}),
        "gpt2": (transformers.AutoModelForCausalLM, {"bos_token_id": 0, "eos_token_id": 0}),
        "bert": (transformers.AutoModel, {"intermediate_size": 4 * WIDTH}),
    }[name]
    torch.manual_seed(0)
    model = kind.from_config(transformers.AutoConfig.for_model(name, **sizes, **config), attn_implementation=attention)
    return model.to(dtype).eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--attention", choices=("sdpa", "eager"), help="default: that of transformers")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    tokens = torch.randint(VOCABULARY, (1, TOKENS), generator=torch.Generator().manual_seed(1))
    for layers, name, dtype in itertools.product((2, 12), NAMES, DTYPES):
        path = given.folder / f"{name}-{layers}-{dtype}.fuse"
        fuseproof.export(model_of(name, layers, DTYPES[dtype], given.attention), tokens, path)
        print(path)


if __name__ == "__main__":
    main()
