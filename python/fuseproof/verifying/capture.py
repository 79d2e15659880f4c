"""Compiles a function under the hooks, notes each run of each graph, and writes all that the checker needs.

oracle/checker/traces/capture.h describes the result, and oracle/import/capture.cpp reads it.
"""

import contextlib
import json
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch
from torch import Tensor

from fuseproof.checking.ambient import Ambient
from fuseproof.checking.compiler import graph_breaks
from fuseproof.inductor import gpu
from fuseproof.inductor.compilation import Hooks
from fuseproof.inductor.interpreter import interpret
from fuseproof.inductor.patching import NotUnderstoodError, wrapped
from fuseproof.verifying.arguments import described, users_name
from fuseproof.verifying.lines import LineTable
from fuseproof.verifying.run import Run, RunCapture

ASSUMED = (
    "Dynamo's graphs do what the Python code does",
    "PyTorch's decompositions and derivatives are right, and each operator keeps to its schema",
    "each library call has its operator's attributes and computes it, and the generated code does what its loops say",
    "every index that is data is in range, and the sign of a zero does not matter",
)


class Capture:
    """The program goes on with the results of the compiled code, which is interpreted, or else with the source's.

    With `for_gpu`, each graph is compiled for a GPU, although its arguments are on the CPU.
    """

    def __init__(self, title: str, *, interprets: bool = False, backward: bool = False, for_gpu: bool = False) -> None:
        self.call = 1
        self.graphs_run = 0
        # It is false if the caller ignores the sharing of some results, as a case does that of what it prints.
        self.are_results_final = True
        self.table = LineTable()
        self.hooks = Hooks(interpret)
        self._title = title
        self._interprets = interprets and not for_gpu
        self._backward = backward
        self.for_gpu = for_gpu
        self._assumed = dict.fromkeys([*ASSUMED, *(gpu.DIFFERENCES if for_gpu else ())])
        self._runs: dict[Hashable, Run] = {}
        self._graphs = 0
        self._gaps: list[dict[str, object]] = []

    def add_gap(self, reason: str) -> None:
        self._gaps.append({"obligation": "", "reason": reason, "lines": []})

    def assume(self, assumption: str) -> None:
        self._assumed[assumption] = None

    def _backend(
        self, original: Callable[..., Any], backend: object, graph: Any, inputs: list[Any], **kwargs: object
    ) -> Callable[..., Any]:
        names = [users_name(node) for node in graph.graph.find_nodes(op="placeholder")]
        compilation = self.hooks.compile(lambda: original(backend, graph, inputs, **kwargs), graph)
        source = compilation.source
        takes_numbers = any(call.target in ("item", "tolist") for call in source.calls)
        self._graphs += 1
        number = self._graphs

        def note(arguments: tuple[Any, ...]) -> Run:
            run = Run(self.call, number, compilation, described(arguments), names, Ambient.now(), self._backward)
            if takes_numbers:
                run.numbers = {i: x.item() for i, x in enumerate(arguments) if isinstance(x, Tensor) and x.numel() == 1}
            key = (number, run.ambient, repr(run.arguments), *run.numbers.items())
            return self._runs.setdefault(key, run)

        def run_graph(*arguments: Any) -> object:
            self.graphs_run += 1
            try:
                run = note(arguments)
            except NotUnderstoodError as error:
                self.add_gap(str(error))
                run = None
            if self._interprets:
                return compilation.compiled(*arguments)
            results = source.run(*arguments)
            # The function may run a backward pass of its own.
            for result in results if run else ():
                if isinstance(result, Tensor) and result.grad_fn:
                    result.register_hook(lambda _: setattr(run, "has_backward", True))
            return results

        return run_graph

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with (
            self.hooks.installed(),
            gpu.pretending() if self.for_gpu else contextlib.nullcontext(),
            wrapped(torch._TorchCompileInductorWrapper, "__call__", self._backend),
        ):
            yield

    def trace_runs(self) -> list[dict[str, Any]]:
        """Call it while still watching, since a backward pass is compiled only when it first runs."""
        traced = []
        for run in self._runs.values():
            name = ", ".join([f"call {run.call}"] * (self.call > 1) + [f"graph {run.graph}"] * (self._graphs > 1))
            capture = RunCapture(run, name, self.table, self._assumed, self.for_gpu)
            traced.append(capture.to_json() | {"is_final": self.are_results_final and not graph_breaks()})
        return traced

    def document(self, runs: list[dict[str, object]]) -> dict[str, object]:
        return {
            "format": "fuseproof-capture",
            "title": self._title,
            "lines": self.table.rows,
            "assumed": list(self._assumed),
            "gaps": self._gaps,
            "runs": runs,
            "counterexample": "",
        }

    def text(self) -> str:
        return text_of(self.document(self.trace_runs()))


def text_of(document: dict[str, object]) -> str:
    return json.dumps(document, separators=(",", ":"))
