#!/usr/bin/env python3
"""The smallest useful worker: `fuseproof fuzz --target fuzz/outside/example_worker.py`.

It interprets a few operators on i64 and f64 tensors, and says so in its hello, so that it is given nothing else.
docs/target-protocol.md has the messages.
"""

import array
import itertools
import json
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

TYPECODES = {"i64": "q", "f64": "d"}
POINTWISE: dict[str, Callable[..., Any]] = {
    "clone": lambda x: x,
    "copy": lambda _, source: source,
    "neg": operator.neg,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
}
HELLO = {
    "protocol": 1,
    "description": "the example worker",
    "operators": ["clone", "copy_", "neg", "neg_", "add", "add_", "sub", "sub_", "mul", "mul_"],
    "dtypes": list(TYPECODES),
    "features": ["mutation", "empty-tensors", "scalar-tensors", "strided-inputs", "shared-inputs", "several-calls"],
    "cost": 0.001,
}


def wrapped(value: float) -> float:
    """Python's integers have no bound, and those of the language wrap."""
    return (value + 2**63) % 2**64 - 2**63 if isinstance(value, int) else value


def addresses(tensor: Json) -> list[int]:
    points = itertools.product(*map(range, tensor["shape"]))
    return [tensor["offset"] + sum(map(operator.mul, point, tensor["strides"])) for point in points]


def run_call(graph: Json, call: Json, number: int) -> Json:
    storages = [array.array(TYPECODES[each["dtype"]], bytes.fromhex(each["bytes"])) for each in call["storages"]]
    tensors = {param["name"]: tensor for param, tensor in zip(graph["params"], call["inputs"], strict=True)}
    for statement in graph["statements"]:
        function = POINTWISE[statement["op"].removesuffix("_")]
        operands = [
            tensors[arg["value"]] for name, arg in statement["args"].items() if name not in statement["defaults"]
        ]
        result = operands[0]
        values = list(map(function, *([storages[x["storage"]][at] for at in addresses(x)] for x in operands)))

        if statement["results"] and not statement["op"].endswith("_"):
            result = {"storage": len(storages), "offset": 0, **statement["results"][0]["types"][number]}
            storages.append(array.array(TYPECODES[result["dtype"]], [0] * math.prod(result["shape"])))
        if statement["results"] or statement["op"].endswith("_"):
            for at, value in zip(addresses(result), values, strict=True):
                storages[result["storage"]][at] = wrapped(value)
        tensors.update((value["name"], result) for value in statement["results"])
    return {"storages": [each.tobytes().hex() for each in storages], "outputs": [tensors[x] for x in graph["results"]]}


def run_case(case: Json) -> Json:
    try:
        return {"status": "ran", "calls": [run_call(case["graph"], call, i) for i, call in enumerate(case["calls"])]}
    except KeyError as error:
        # A worker may refuse more than its hello rules out, and that is no finding.
        return {"status": "refused", "message": f"not supported: {error}"}


def answer(request: Json) -> Json:
    if request["type"] == "hello":
        return HELLO
    return {"id": request["id"], "results": [run_case(case) for case in request["cases"]]}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)
