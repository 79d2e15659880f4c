"""Compiles with the real Dynamo, AOTAutograd and Inductor, and keeps what each stage made.

    Dynamo's graph ── AOTAutograd ──► its graph ── joint passes, partition, post-grad passes ──► the pure graph
        ── reinplacing ──► the final graph ── lowering, scheduling ──► the kernels and the wrapper

With gradients, AOTAutograd's graph has both passes, and the later stages come once for each.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
import torch._functorch.config
import torch._inductor.config
from torch._inductor import compile_fx, cpp_builder, cpu_vec_isa
from torch._inductor.fx_passes import post_grad
from torch.utils._python_dispatch import _disable_current_modes

from fuseproof.inductor.bodies import Kernel
from fuseproof.inductor.buffers import Lowering
from fuseproof.inductor.graphs import Graph
from fuseproof.inductor.kernels import KernelReader
from fuseproof.inductor.patching import replaced, wrapped
from fuseproof.inductor.readers import marking_readers
from fuseproof.inductor.wrapper import Machine, Wrapper

# With a cache, nothing would be lowered. The others only change how the result is launched or measured.
SETTINGS = {"fx_graph_cache": False, "fx_graph_remote_cache": False, "benchmark_harness": False}

# This has a cache of its own, so that a real compilation still tries the vectors.
_vectors_of_the_cpu = functools.cache(cpu_vec_isa.valid_vec_isa_list.__wrapped__)


@dataclass(eq=False)
class Lowered:
    """A forward or a backward pass. One that calls no operator has no wrapper."""

    is_backward: bool
    partitioned: Graph
    pure: Graph
    final: Graph
    lowering: Lowering = field(default_factory=Lowering)
    kernels: list[Kernel] = field(default_factory=list)
    wrapper: Wrapper = field(default_factory=Wrapper)
    boxed: Callable[[list[Any]], Any] = list

    def run(self, arguments: list[Any], machine: Machine) -> list[Any]:
        self.wrapper.runs_on(machine)
        return list(self.boxed(arguments))


# It runs a pass in the place of Inductor's own code.
Executor = Callable[[Lowered, list[Any]], list[Any]]


@dataclass(eq=False)
class Compilation:
    source: Graph
    execute: Executor
    # This is what Dynamo calls. It has AOTAutograd's runtime wrappers.
    compiled: Callable[..., Any] = list
    functional: Graph | None = None
    # With gradients, this many outputs of `functional` are the forward pass's.
    forward_outputs: int | None = None
    is_lowered: bool = False


class Hooks:
    """`execute` is how a compiled graph runs its passes, until its compilation is told otherwise."""

    def __init__(self, execute: Executor) -> None:
        self._execute = execute
        # This much time has gone into compiling backward passes.
        self.seconds = 0.0
        self._current: Compilation | None = None
        # The backward pass is compiled when it first runs, and is known by the settings that it shares with the other.
        self._by_settings: dict[int, tuple[object, Compilation]] = {}

    def compile(self, compile_graph: Callable[[], Any], graph: torch.fx.GraphModule) -> Compilation:
        compilation = self._current = Compilation(Graph(graph), self._execute)
        compilation.compiled = compile_graph()
        return compilation

    def _partition(
        self, original: Callable[..., Any], graph: torch.fx.GraphModule, *args: object, **kwargs: Any
    ) -> object:
        assert self._current is not None
        self._current.functional, self._current.forward_outputs = Graph(graph), kwargs["num_fwd_outputs"]
        return original(graph, *args, **kwargs)

    def _forward(
        self, original: Callable[..., Any], graph: torch.fx.GraphModule, *args: object, **kwargs: Any
    ) -> object:
        compilation, settings = self._current, kwargs["compiler_config_extra"]
        assert compilation is not None
        compilation.functional = compilation.functional or Graph(graph)
        compilation.is_lowered = True
        self._by_settings[id(settings)] = settings, compilation
        return self._lower(compilation, graph, False, lambda: original(graph, *args, **kwargs))

    def _backward(
        self, original: Callable[..., Any], graph: torch.fx.GraphModule, *args: object, **kwargs: Any
    ) -> object:
        _, compilation = self._by_settings[id(kwargs["compiler_config_extra"])]
        start = time.perf_counter()
        # It is compiled while a tracer runs, which must not see the compiler's own tensors.
        with _disable_current_modes():
            result = self._lower(compilation, graph, True, lambda: original(graph, *args, **kwargs))
        self.seconds += time.perf_counter() - start
        return result

    @staticmethod
    def _lower(
        compilation: Compilation, graph: torch.fx.GraphModule, is_backward: bool, lower: Callable[[], Any]
    ) -> object:
        given = Graph(graph)
        lowered, reader = Lowered(is_backward, given, given, given), KernelReader()

        def before_reinplacing(
            original: Callable[..., None], updater: object, inner: torch.fx.Graph, **kwargs: object
        ) -> None:
            lowered.pure = Graph(inner.owning_module)
            original(updater, inner, **kwargs)

        def after_passes(
            original: Callable[..., None], inner: torch.fx.GraphModule, *args: object, **kwargs: object
        ) -> None:
            original(inner, *args, **kwargs)
            lowered.final = Graph(inner)

        with (
            wrapped(post_grad, "reinplace_inplaceable_ops", before_reinplacing),
            wrapped(compile_fx, "_recursive_post_grad_passes", after_passes),
            marking_readers(),
            lowered.lowering.reading(),
            reader.reading(),
            lowered.wrapper.reading(),
        ):
            result = lower()
        lowered.kernels = reader.kernels
        if not lowered.wrapper.text:
            lowered.pure = lowered.final = Graph(graph)

        def call(arguments: list[Any]) -> list[Any]:
            return compilation.execute(lowered, arguments)

        if hasattr(result, "current_callable"):
            lowered.boxed, result.current_callable = result.current_callable, call
            return result
        lowered.boxed = result
        vars(call)["_boxed_call"] = True
        return call

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with (
            torch._inductor.config.patch(SETTINGS),
            torch._functorch.config.patch(enable_autograd_cache=False, enable_remote_autograd_cache=False),
            _without_a_compiler(),
            wrapped(compile_fx, "partition_fn", self._partition),
            wrapped(compile_fx, "compile_fx_forward", self._forward),
            wrapped(compile_fx, "compile_fx_backward", self._backward),
        ):
            yield


@contextlib.contextmanager
def _without_a_compiler() -> Iterator[None]:
    """Inductor builds trial kernels to learn which of the CPU's vectors work, and asks the compiler for its name."""
    with contextlib.ExitStack() as stack:
        for kind in {cpu_vec_isa.VecISA, *map(type, cpu_vec_isa.supported_vec_isa_list)}:
            if "__bool__" in vars(kind):
                stack.enter_context(replaced(kind, "__bool__", lambda _: True))
        stack.enter_context(replaced(cpu_vec_isa, "valid_vec_isa_list", _vectors_of_the_cpu))
        stack.enter_context(replaced(cpp_builder, "is_gcc", lambda: True))
        stack.enter_context(replaced(cpp_builder, "is_msvc_cl", lambda: False))
        yield
