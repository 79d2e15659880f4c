#!/usr/bin/env python3
"""Runs `fuseproof.verify` on models, says what the proof adds to the compilation, and exits 1 unless all are safe."""

import argparse
import itertools
import re
import sys
from pathlib import Path

import torch
import transformers

sys.path[:0] = [str(Path(__file__).resolve().parents[2] / folder) for folder in ("python", "ci")]
import fuseproof  # noqa: E402
from bench.torch_models import PRETRAINED, SMALL, Workload, workload  # noqa: E402

PASSES = ("forward", "backward")


def llama_of_width(width: int) -> Workload:
    sizes = {"hidden_size": width, "intermediate_size": 2 * width, "num_attention_heads": width // 32}
    config = transformers.LlamaConfig(**sizes, vocab_size=128, num_hidden_layers=2)
    return Workload(transformers.LlamaForCausalLM(config).eval(), [(torch.randint(128, (1, 128)),)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", choices=[*SMALL, *PRETRAINED], default=[*SMALL, *PRETRAINED])
    parser.add_argument("--widths", nargs="+", type=int, default=[], help="also a Llama of 2 layers and each width")
    parser.add_argument("--passes", nargs="+", choices=PASSES, default=PASSES)
    parser.add_argument("--device", choices=["cuda"])
    given = parser.parse_args()
    status = 0
    for name, which in itertools.product(given.models + given.widths, given.passes):
        work = llama_of_width(name) if isinstance(name, int) else workload(name, torch.float32)
        # An optimiser's step needs gradients either way.
        with torch.set_grad_enabled(which == "backward" or name == "adamw"):
            proof = fuseproof.verify(work.function, *work.calls, backward=which == "backward", device=given.device)
        compiling, added = proof.seconds["compiling"], proof.seconds["tracing"] + proof.seconds["proving"]
        loops = f"values of {proof.checked['loops_with_values']} of {proof.checked['loops']} loops"
        print(f"{name} {which}: {proof.verdict}, {added:.2f} s, {added / compiling:.0%} of compiling, {loops}")
        lowerings = re.findall(r"^the lowering of ([^(\n]*\w)", "\n".join(proof.assumed), re.MULTILINE)
        print(f"  assumed lowerings: {', '.join(lowerings) or 'none'}", flush=True)
        if not proof:
            print(proof, flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
