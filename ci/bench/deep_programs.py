#!/usr/bin/env python3
"""Measures false alarms on programs that only sampled bounds can judge.

    deep_programs.py FUSEPROOF COUNT [--first SEED] [--keep FOLDER] [FLAG...]

Each program has 60 or more operators on random floats: layers of products, norms, attention, long sums, casts and
discontinuities, in f32, f16, bf16 or f64. They are replayed with the flags, such as `--target torch:eager`. The script
exits 1 if any fails, or if none passes.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

DTYPES = ["f32", "f32", "f32", "f16", "f16", "bf16", "f64"]
LEAST_OPERATORS = 60


class DeepProgram:
    """Every layer maps a tensor of [rows, width] to another whose elements have about unit size."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.dtype = self.random.choice(DTYPES)
        self.rows = self.random.choice([1, 2, 3, 8])
        self.width = self.random.choice([2, 8, 16, 24, 48])
        self.params: list[str] = []
        self.statements: list[str] = []

    def input(self, *shape: int) -> str:
        self.params.append(f"%p{len(self.params)}: {self.dtype}{list(shape)}")
        return self.params[-1].partition(":")[0]

    def op(self, name: str, *arguments: object) -> str:
        result = f"%v{len(self.statements)}"
        self.statements.append(f"{result} = {name}({', '.join(map(str, arguments))})")
        return result

    def linear(self, x: str, fan_in: int, fan_out: int) -> str:
        return self.op("mul", self.op("matmul", x, self.input(fan_in, fan_out)), fan_in**-0.5)

    def activation(self, x: str) -> str:
        return self.op(self.random.choice(["relu", "gelu", "silu", "tanh", "sigmoid", "leaky_relu", "sin", "abs"]), x)

    def norm(self, x: str) -> str:
        if self.random.random() < 0.6:
            return self.op(self.random.choice(["layer_norm", "rms_norm"]), x, [self.width], "eps=0.00001")
        wide = x if self.dtype == "f64" else self.op("to", x, "f32")
        power = self.op("mean", self.op("pow", wide, 2), [1], "keepdim=true")
        return self.op("to", self.op("mul", wide, self.op("rsqrt", self.op("add", power, 0.00001))), self.dtype)

    def feed_forward(self, x: str) -> str:
        hidden = self.random.choice([1, 2, 4]) * self.width
        return self.linear(self.activation(self.linear(x, self.width, hidden)), hidden, self.width)

    def gated(self, x: str) -> str:
        return self.op("mul", self.activation(self.linear(x, self.width, self.width)), x)

    def attention(self, x: str) -> str:
        keys = self.op("transpose", self.linear(x, self.width, self.width), 0, 1)
        scores = self.op("mul", self.op("matmul", x, keys), self.random.choice([0.3, 1, 3]) * self.width**-0.5)
        return self.op("matmul", self.op("softmax", scores, 1), x)

    def long_sum(self, x: str) -> str:
        length = self.random.choice([300, 1000, 4096])
        terms = self.op("add", self.input(self.rows, length), self.op("mean", x, [1], "keepdim=true"))
        if self.random.random() < 0.5:
            terms = self.activation(terms)
        kind = self.random.choice(["sum", "mean", "var", "amax"])
        total = self.op(kind, terms, [1], "keepdim=true")
        return self.op("add", x, self.op("div", total, length) if kind == "sum" else total)

    def long_product(self, x: str) -> str:
        length = self.random.choice([512, 2048])
        return self.op("add", x, self.linear(self.op("tanh", self.input(self.rows, length)), length, 1))

    def equal_terms(self, x: str) -> str:
        """Their roundings do not cancel."""
        length = self.random.choice([1000, 4096])
        copies = self.op("expand", self.op("amax", x, [1], "keepdim=true"), [self.rows, length])
        return self.op("sub", x, self.op("mean", copies, [1], "keepdim=true"))

    def along_rows(self, x: str) -> str:
        kind = self.random.choice(["cumsum", "softmax", "log_softmax", "prod"])
        if kind == "prod":
            factors = self.op("add", self.op("mul", self.op("tanh", x), 0.1), 1)
            return self.op("mul", x, self.op("prod", factors, 1, "keepdim=true"))
        return self.op("mul", self.op(kind, x, 1), 1 if kind == "softmax" else 0.25)

    def discontinuity(self, x: str) -> str:
        kind = self.random.choice(["where", "mask", "round", "maximum", "cast"])
        if kind == "where":
            return self.op("where", self.op("gt", x, 0.25), x, self.op("mul", x, 0.5))
        if kind == "mask":
            return self.op("mul", x, self.op("lt", x, 1))
        if kind == "round":
            return self.op("div", self.op("round", self.op("mul", x, 16)), 16)
        if kind == "maximum":
            return self.op("maximum", x, self.op("flip", x, [1]))
        return self.op("to", self.op("to", x, "f32" if self.dtype == "f64" else "f16"), self.dtype)

    def text(self) -> str:
        layers = [self.feed_forward, self.gated, self.attention, self.long_sum, self.long_product]
        layers += [self.feed_forward, self.attention, self.equal_terms, self.along_rows, self.discontinuity]
        stream = self.op("clone", self.input(self.rows, self.width))
        while len(self.statements) < LEAST_OPERATORS:
            change = self.random.choice(layers)(self.norm(stream))
            stream = self.op(self.random.choice(["add", "add_"]), stream, change)
        body = "".join(f"  {statement}\n" for statement in self.statements)
        return f"graph({', '.join(self.params)}) {{\n{body}  return {stream}\n}}\n"


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("fuseproof")
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--keep", type=Path)
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in range(arguments.first, arguments.first + arguments.count):
            program = DeepProgram(seed)
            (folder / f"{program.dtype}-{seed}.fuse").write_text(program.text())
        command = [arguments.fuseproof, "replay", "--json", str(folder), *flags]
        results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["results"]

    counts = Counter((Path(each["file"]).stem.partition("-")[0], each["status"]) for each in results)
    for each in results:
        if each["status"] not in ("passed", "unknown"):
            print(f"{each['status']}: {Path(each['file']).name}: {each['message']}")
    for dtype in dict.fromkeys(DTYPES):
        print(f"{dtype}:", ", ".join(f"{counts[dtype, status]} {status}" for status in ("passed", "unknown", "failed")))
    statuses = {status for _, status in counts}
    return 0 if "passed" in statuses and statuses <= {"passed", "unknown"} else 1


if __name__ == "__main__":
    sys.exit(main())
