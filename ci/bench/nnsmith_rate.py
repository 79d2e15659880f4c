"""Generates programs with NNSmith, runs each once in eager PyTorch, and prints the rate as JSON.

nnsmith_rate.py SECONDS OPERATORS MOST_ELEMENTS [inductor]

With `inductor`, each program also goes through `torch.compile`, and the time includes the C++ compiler's.
"""

import itertools
import json
import math
import os
import resource
import statistics
import sys
from typing import Any

import torch
import torch._inductor.config
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model
from nnsmith.narrow_spec import auto_opset
from torch.fx.experimental.proxy_tensor import make_fx

# NNSmith limits its tensors but not what an operator allocates inside. Past this a program fails, not the machine.
MOST_BYTES = 1 << 30


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def run_compiled(model: Any, oracle: Any) -> None:  # noqa: ANN401
    """NNSmith's release has no back end for Inductor. The one in its repository traces the model and compiles that."""
    net = model.torch_model.eval()

    def forward(*inputs: torch.Tensor) -> list[torch.Tensor]:
        values = dict(zip(net.ir.input_var(), inputs, strict=True))
        for run, operands, results, _ in net.instructions:
            given = run(*(values[name] for name in operands))
            values.update(zip(results, given if isinstance(given, list) else [given], strict=True))
        return [values[name] for name in net.output_map]

    inputs = [torch.as_tensor(oracle.input[name]) for name in net.ir.input_var()]
    torch.compiler.reset()
    with torch.no_grad():
        torch.compile(make_fx(forward)(*inputs), fullgraph=True)(*inputs)


def main() -> None:
    seconds, operators, most_elements = map(int, sys.argv[1:4])
    compiles = sys.argv[4:] == ["inductor"]
    torch.set_num_threads(1)
    if compiles:
        torch._inductor.config.compile_threads = 1
        torch.compile(lambda x: x.exp())(torch.ones(64))
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES << compiles,) * 2)
    model_type = Model.init("torch")
    opset = auto_opset(model_type)
    largest: list[int] = []
    spent = 0.0
    for seed in itertools.count():
        if spent > seconds:
            break
        start = cpu_seconds()
        # These are the steps of its own fuzzing loop, with the default method, up to the compiler under test.
        generator = model_gen(opset, "symbolic-cinit", operators, seed, max_elem_per_tensor=most_elements)
        program = generator.make_concrete()
        try:
            model = model_type.from_gir(program)
            model.refine_weights()
            oracle = model.make_oracle()
            if compiles:
                run_compiled(model, oracle)
        except RuntimeError as error:
            # One that runs out of memory can take longer than all the others, which would flatter us.
            print(f"seed {seed} does not run, so it and its time are left out: {error}"[:300], file=sys.stderr)
            continue
        spent += cpu_seconds() - start
        largest.append(max(math.prod(tensor.shape) for tensor in program.vars.values()))
    print(json.dumps({"rate": len(largest) / spent, "largest": statistics.median(largest)}))


if __name__ == "__main__":
    main()
