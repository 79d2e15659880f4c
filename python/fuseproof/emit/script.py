"""A script that needs only torch, and shows whether a target is right on one case."""

import re
from importlib import resources

from fuseproof.emit.calls import call_source, storage_labels, storage_shape
from fuseproof.emit.functions import Module
from fuseproof.emit.literals import elements_of, number_text, stored_text, tensor_text
from fuseproof.program import DTYPE_BYTES, Call, Case, Json, Tensor, dense_strides, read_storages
from fuseproof.target import Stage, Target

UNPACK = """def unpack(text, dtype, shape):
    return torch.frombuffer(bytearray(zlib.decompress(base64.b64decode(text))), dtype=dtype).view(shape).clone()
"""
REHEARSED = """def rehearsed(function, times):
    for _ in range(times):
        for _, make_inputs, _ in CALLS:
            function(*make_inputs()[0])
    return function
"""


def fallback_source() -> str:
    return resources.files("fuseproof").joinpath("fallback.py").read_text().partition("import torch\n")[2].lstrip()


def dict_text(entries: dict[str, str]) -> str:
    return "{\n" + "".join(f'    "{key}": {value},\n' for key, value in entries.items()) + "}" if entries else "{}"


def overlap(a: Tensor, b: Tensor) -> bool:
    def span(x: Tensor) -> tuple[int, int]:
        last = x.offset + sum((size - 1) * stride for size, stride in zip(x.shape, x.strides, strict=True))
        return x.offset * DTYPE_BYTES[x.dtype], (last + 1) * DTYPE_BYTES[x.dtype]

    return a.storage == b.storage and 0 not in a.shape + b.shape and span(a)[0] < span(b)[1] and span(b)[0] < span(a)[1]


class Script:
    def __init__(self, case: Case, target: Target) -> None:
        self._case = case
        self._target = target
        self._module = Module(case, target)
        self._params = self._module.param_names
        several = len(case.calls) > 1
        self._prefixes = [f"call {i + 1}, " if several else "" for i in range(len(case.calls))]
        self._makers = [f"inputs_of_call_{i + 1}" if several else "make_inputs" for i in range(len(case.calls))]

    def _call(self, name: str, call: Call) -> str:
        def data(number: int, shape: list[int]) -> str:
            storage = call.storages[number]
            is_reinterpreted = any(x.storage == number and x.dtype != storage.dtype for x in call.inputs)
            return stored_text(storage, shape, self._target.device, is_reinterpreted)

        return call_source(name, self._case, call, self._params, self._target.device, data)

    def _bounds(self, bounds: list[Json], has_signed_zeros: bool) -> str:
        entries = {}
        for prefix, call, of_call in zip(self._prefixes, self._case.calls, bounds, strict=True):
            outputs = of_call["outputs"] + of_call["printed"]
            labels = [f"output {i}" for i in range(len(outputs))] + storage_labels(call, self._params)
            for label, elements in zip(labels, outputs + of_call["storages"], strict=True):
                ranges = {i: (float(ends[0]), float(ends[1])) for i, ends in enumerate(elements or []) if ends}
                items = [
                    f"{i}: ({number_text(low)}, {number_text(high)})"
                    for i, (low, high) in ranges.items()
                    if low != high or has_signed_zeros
                ]
                if items:
                    entries[prefix + label] = "{" + ", ".join(items) + "}"
        return dict_text(entries)

    def _reference(self, results: list[Json]) -> str:
        entries = {}
        for prefix, call, result in zip(self._prefixes, self._case.calls, results, strict=True):
            storages = read_storages(result["storages"])
            tensors = {f"output {i}": Tensor(**x) for i, x in enumerate(result["outputs"] + result["printed"])}
            earlier = {f"input {name}": x for name, x in zip(self._params, call.inputs, strict=True)}
            for label, output in list(tensors.items())[: len(result["outputs"])]:
                entries[f"{prefix}what {label} aliases"] = str(
                    [name for name, x in earlier.items() if overlap(x, output)]
                )
                earlier[label] = output
            for number, label in enumerate(storage_labels(call, self._params)):
                shape = storage_shape(call, number)
                tensors[label] = Tensor(storages[number].dtype, shape, dense_strides(shape), number, 0)
            for label, x in tensors.items():
                items = list(map(number_text, elements_of(storages[x.storage], x)))
                entries[prefix + label] = tensor_text(items, x.dtype, x.shape, self._target.device)
        return dict_text(entries).replace("\n", "\n    ")

    def text(self, bounds: list[Json], reference: list[Json] | None, found_with: str | None) -> str:
        """It holds eager PyTorch to the reference's results if they are given, and else the target to eager PyTorch."""
        stages = self._target.stages()[:1] if reference else self._target.stages()[1:]
        has_signed_zeros = "unsigned-zeros" not in stages[-1].relaxations
        labels = [storage_labels(call, self._params) for call in self._case.calls]
        calls = ", ".join(f'("{p}", {m}, {s})' for p, m, s in zip(self._prefixes, self._makers, labels, strict=True))

        def compiler(stage: Stage) -> str:
            return (
                f"lambda: rehearsed({stage.expression}, {stage.rehearsals})"
                if stage.rehearsals
                else f"lambda: {stage.expression}"
            )

        samples = max(of_call["samples"] for of_call in bounds)
        source = f"sampled from {samples} runs with rounding noise" if samples else "sound intervals"
        settings = (
            f"STAGES = {dict_text({stage.name: compiler(stage) for stage in stages})}\n\n"
            "# The rest runs the stages and compares.\n\n"
            f"PARAMETERS = {self._params}\nRESULTS = {len(self._case.graph.results)}\nCALLS = [{calls}]\n"
            "# Where rounding may differ: the range that an element must be in, by its position in row-major order.\n"
            f"# The ranges are {source}.\n"
            f"BOUNDS = {self._bounds(bounds, has_signed_zeros)}\nSIGNED_ZEROS = {has_signed_zeros}\n"
        )
        makers = [self._call(name, call) for name, call in zip(self._makers, self._case.calls, strict=True)]
        is_packed = any("unpack(" in maker for maker in makers)
        parts = [
            self._module.source(),
            *makers,
            settings,
            *[UNPACK] * is_packed,
            *[REHEARSED] * any(stage.rehearsals for stage in stages),
            f"def expectation():\n    return {self._reference(reference) if reference else 'observe(f)'}\n",
            fallback_source(),
            resources.files(__package__).joinpath("script_tail.txt").read_text(),
        ]
        subject = (
            "eager PyTorch with the results that fuseproof's reference gives"
            if reference
            else f"{stages[-1].expression} with eager PyTorch"
        )
        heading = f"# Compares {subject}.\n# It exits 1 if they differ, and 3 if it raises or is not compiled.\n"
        heading += f"# They differ in {found_with}.\n" if found_with else ""
        imports = "import base64\nimport os\nimport sys\nimport zlib\n" if is_packed else "import os\nimport sys\n"
        functional = "import torch.nn.functional as F\n" if re.search(r"\bF\.", parts[0]) else ""
        return "\n\n".join([f"{heading}\n{imports}\nimport torch\n{functional}", *parts])
