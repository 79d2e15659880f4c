"""Tells which node of the graph each load of a loop body is for.

Inductor lowers a pointwise operator to a closure, and inlines it wherever it is used, perhaps after its operand has
been overwritten. So each closure is marked, when it is made, with the node that is being lowered. A load belongs to
the innermost closure that is running.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch.fx
from torch._inductor import ir, loop_body
from torch._inductor.virtualized import V

from fuseproof.inductor.patching import wrapped

KEY = "fuseproof_reader"


@dataclass(frozen=True)
class Reader:
    node: torch.fx.Node
    # This many of Inductor's operations had been made. They are made in the order of the graph.
    time: int


_running: list[Reader] = []


def reader_of_current_load() -> Reader | None:
    """A body that is traced again from an older one keeps that one's marks."""
    if _running:
        return _running[-1]
    node = getattr(V.interpreter, "current_node", None)
    return node.meta.get(KEY) if node is not None else None


def _marked(closure: Callable[..., Any], reader: Reader) -> Callable[..., Any]:
    def run(*args: object, **kwargs: object) -> object:
        _running.append(reader)
        try:
            return closure(*args, **kwargs)
        finally:
            _running.pop()

    return run


def _mark_loops(original: Callable[..., None], loops: Any) -> None:
    original(loops)
    node = getattr(V.graph, "current_node", None)
    if not isinstance(loops, ir.Loops) or node is None or V.graph.scheduler is not None:
        return
    reader = Reader(node, len(V.graph.operations))
    for name in ("inner_fn", "output_indexer"):
        if hasattr(loops, name):
            object.__setattr__(loops, name, _marked(getattr(loops, name), reader))


def _mark_load(original: Callable[..., Any], *args: object) -> object:
    proxy = original(*args)
    proxy.node.meta[KEY] = reader_of_current_load()
    return proxy


@contextlib.contextmanager
def marking_readers() -> Iterator[None]:
    with wrapped(ir.IRNode, "__post_init__", _mark_loops), wrapped(loop_body.CaptureIndexing, "load", _mark_load):
        yield
