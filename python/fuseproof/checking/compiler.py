"""Compiles the function as the user would, and sees which graphs really run.

PyTorch runs eagerly, and without a word, whatever it does not compile. The results are then right and show nothing.
"""

import contextlib
import functools
import os
import weakref
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torch._dynamo
import torch._inductor.config
from torch._dynamo.utils import counters

from fuseproof.checking.subject import Subject, uncompiled
from fuseproof.fallback import DIVERSIONS

# Each is told of every run of a compiled graph, with its inputs.
Listener = Callable[[torch.fx.GraphModule, tuple[object, ...]], None]
_listeners: list[Listener] = []
_backends: weakref.WeakKeyDictionary[torch.fx.GraphModule, Any] = weakref.WeakKeyDictionary()


def _announcing(compile_graph: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compile_graph)
    def compile_and_wrap(backend: object, graph: torch.fx.GraphModule, *args: object, **kwargs: object) -> object:
        compiled = compile_graph(backend, graph, *args, **kwargs)
        _backends[graph] = backend

        @functools.wraps(compiled)
        def run(*inputs: object) -> object:
            for listener in _listeners:
                listener(graph, inputs)
            return compiled(*inputs)

        return run

    return compile_and_wrap


@contextlib.contextmanager
def announcing_graphs() -> Iterator[None]:
    """Graphs that are compiled meanwhile tell the listeners when they run. All back ends use these classes."""
    with contextlib.ExitStack() as stack:
        for wrapper in (torch._TorchCompileInductorWrapper, torch._TorchCompileWrapper):
            if not hasattr(wrapper.__call__, "__wrapped__"):
                stack.enter_context(mock.patch.object(wrapper, "__call__", _announcing(wrapper.__call__)))
        yield


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def is_compiled_as_asked(graph: torch.fx.GraphModule, subject: Subject) -> bool:
    """A part of the function may have its own `torch.compile`, with another back end."""
    asked, wrapper = subject.options.get("backend") or "inductor", _backends[graph]
    return bool(getattr(wrapper, "compiler_fn", None) is asked or wrapper.compiler_name == asked)


def uses_numpy(graph: torch.fx.GraphModule) -> bool:
    targets = (type(node.target).__name__.lower() for node in graph.graph.nodes)
    return any(name.startswith("numpy") for name in targets)


@contextlib.contextmanager
def modules_uncompiled(function: object) -> Iterator[None]:
    """After `model.compile()` or `model.forward = torch.compile(model.forward)`, that back end would hide any other."""
    owner = getattr(function, "__self__", function)
    with contextlib.ExitStack() as stack:
        for module in owner.modules() if isinstance(owner, torch.nn.Module) else ():
            if module._compiled_call_impl is not None:
                stack.enter_context(mock.patch.object(module, "_compiled_call_impl", None))
            if (forward := vars(module).get("forward")) and (original := uncompiled(forward)) is not forward:
                stack.enter_context(mock.patch.object(module, "forward", original))
        yield


def compile_function(subject: Subject) -> Callable[..., object]:
    function = subject.function

    def decorated(*args: object, **kwargs: object) -> object:
        return subject.function(*args, **kwargs)

    # PyTorch refuses a decorator that has copied the attributes of a compiled function.
    if not isinstance(function, torch.nn.Module) and hasattr(function, "get_compiler_config"):
        function = decorated
    # It also removes entries from `options`.
    options = {name: dict(value) if name == "options" and value else value for name, value in subject.options.items()}
    compiled: Callable[..., object] = torch.compile(function, **options)
    return compiled


@contextlib.contextmanager
def compiled_afresh(subject: Subject, draws: bool) -> Iterator[Callable[..., object]]:
    """With `draws`, Inductor leaves random operators to PyTorch, so that they draw what they do in eager mode."""
    limit = torch._dynamo.config.accumulated_cache_size_limit
    torch.compiler.reset()
    counters.clear()
    try:
        with (
            announcing_graphs(),
            torch._dynamo.config.patch(suppress_errors=False, cache_size_limit=limit),
            torch._inductor.config.patch({"fallback_random": True} if draws else {}),
        ):
            yield compile_function(subject)
    finally:
        torch.compiler.reset()


def is_refusal(error: BaseException) -> bool:
    """Says whether the compiler gave up, or the machine did, so that no compiled code went wrong."""
    return isinstance(error, torch._dynamo.exc.TorchDynamoException | MemoryError | torch.OutOfMemoryError)


def diversion() -> str | None:
    return next(
        (f"{name} is set, which takes code away from the compiler" for name in DIVERSIONS if os.getenv(name)), None
    )


def graph_breaks() -> list[str]:
    """Returns Dynamo's reasons for leaving code to eager mode."""
    reasons = [*counters["unimplemented"], *counters["graph_break"]]
    return list(dict.fromkeys(text.strip().splitlines()[0] for text in reasons if text.strip()))


def why_no_graph_ran() -> str:
    switches = [name for name in ("TORCH_COMPILE_DISABLE", "TORCHDYNAMO_DISABLE") if os.getenv(name)]
    if switches:
        return f"{switches[0]} is set"
    if any("RNN" in reason for reason in graph_breaks()):
        return "Dynamo leaves code with an RNN, GRU or LSTM to eager mode, unless torch._dynamo.config.allow_rnn is set"
    if reasons := graph_breaks():
        return f"Dynamo leaves the code to eager mode: {reasons[0]}"
    return "Dynamo found no tensor operation, or is switched off for this function"


def _trial_function(x: torch.Tensor) -> torch.Tensor:
    return (x @ x).exp()


@functools.cache
def warm_up(backend: str) -> None:
    """The first compilation spends seconds on imports and probes, which each child process would spend again."""
    # If this fails, so does the real compilation, whose error is then reported.
    with contextlib.suppress(Exception), torch.random.fork_rng(devices=[]):
        torch.compile(_trial_function, backend=backend)(torch.ones(8, 8, device="cpu"))
