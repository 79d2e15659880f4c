"""Generates programs with NNSmith, runs each once in eager PyTorch, and prints the rate as JSON.

nnsmith_rate.py SECONDS OPERATORS MOST_ELEMENTS
"""

import itertools
import json
import math
import resource
import statistics
import sys
import time

import torch
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model
from nnsmith.narrow_spec import auto_opset

# NNSmith limits its tensors but not what an operator allocates inside. Past this a program fails, not the machine.
MOST_BYTES = 1 << 30


def main() -> None:
    seconds, operators, most_elements = map(int, sys.argv[1:])
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    torch.set_num_threads(1)
    model_type = Model.init("torch")
    opset = auto_opset(model_type)
    largest: list[int] = []
    spent = 0.0
    for seed in itertools.count():
        if spent > seconds:
            break
        start = time.process_time()
        # These are the steps of its own fuzzing loop, with the default method, up to the compiler under test.
        generator = model_gen(opset, "symbolic-cinit", operators, seed, max_elem_per_tensor=most_elements)
        program = generator.make_concrete()
        try:
            model = model_type.from_gir(program)
            model.refine_weights()
            model.make_oracle()
        except RuntimeError as error:
            # One that runs out of memory can take longer than all the others, which would flatter us.
            print(f"seed {seed} does not run, so it and its time are left out: {error}", file=sys.stderr)
            continue
        spent += time.process_time() - start
        largest.append(max(math.prod(tensor.shape) for tensor in program.vars.values()))
    print(json.dumps({"rate": len(largest) / spent, "largest": statistics.median(largest)}))


if __name__ == "__main__":
    main()
