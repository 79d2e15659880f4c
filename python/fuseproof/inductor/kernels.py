"""Follows Inductor's code generators, for C++ and for Triton, and keeps each kernel as the loops that it has.

The wrapper then calls us where it would call the kernel, so that no kernel is ever built.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import sympy
from torch._inductor import cpu_vec_isa, ir, scheduler
from torch._inductor.codegen import cpp, triton, triton_combo_kernel, wrapper
from torch._inductor.codegen.common import RemovedArg
from torch._inductor.virtualized import V

from fuseproof.inductor.bodies import BodyReader, Kernel, Nest, Phase, Statement
from fuseproof.inductor.patching import NotUnderstoodError, wrapped


class NestReader:
    def __init__(self, axes: dict[sympy.Symbol, sympy.Expr], kept_axes: int) -> None:
        local = getattr(V.local_buffer_context, "global_to_local", {})
        self.nest = Nest(axes, kept_axes, local_arrays={name: array.get_name() for name, array in local.items()})
        self.problem: str | None = None
        self._handler = BodyReader(self.nest)
        self._open: Phase | None = None
        self._reductions: list[Statement] = []

    def _add_phase(self, rank: int) -> Phase:
        axes = dict(list(self.nest.axes.items())[:rank])
        self.nest.phases.append(Phase(axes, self.nest.kept_axes if self.nest.phases else 0))
        return self.nest.phases[-1]

    def end_phase(self) -> None:
        if self._reductions:
            self._add_phase(self.nest.kept_axes).statements = self._reductions
        self._open, self._reductions = None, []

    def read(self, node: Any, indices: list[list[sympy.Expr]], is_inner: bool) -> None:
        rank = len(self.nest.axes) if is_inner else self.nest.kept_axes
        if self._open is None or len(self._open.axes) != rank:
            self.end_phase()
            self._open = self._add_phase(rank)
        statement = Statement(node.get_name(), isinstance(getattr(node.node, "data", None), ir.Scatter))
        mutated = [name for output in node.get_outputs() for name in output.get_mutations()]
        self._handler.start(statement, set(V.kernel.cse.store_cache), mutated)
        try:
            with V.set_ops_handler(self._handler):
                node._body(*indices)
        except NotUnderstoodError as error:
            self.problem = str(error)
        self._open.statements.append(statement)
        self._reductions += [self._handler.after_the_loop] * bool(self._handler.after_the_loop.stores)

    def finish(self, *also_removed: str) -> None:
        self.end_phase()
        removed = {*V.graph.removed_buffers, *V.graph.inplaced_to_remove, *also_removed}
        self.nest.removed = removed - self.nest.local_arrays.keys()


def _parameter_for(name: str, arguments: Any) -> str:
    real = V.graph.scheduler.mutation_real_name.get(name, name)
    shared = arguments.inplace_buffers.get(real)
    if shared is not None and not isinstance(shared, RemovedArg):
        return str(shared.inner_name)
    names = [table[real] for table in (arguments.output_buffers, arguments.input_buffers) if real in table]
    return str(next((each for each in names if not isinstance(each, RemovedArg)), name))


def _parameters_of(nests: list[Nest], arguments: Any) -> dict[str, str]:
    """Returns the parameter of the kernel through which each buffer is reached."""
    parameters = {}
    for nest in nests:
        for statement in (each for phase in nest.phases for each in phase.statements):
            made = [load.buffer for load in statement.loads if not load.forwarded_from]
            for name in made + [store.buffer for store in statement.stores if store.buffer not in nest.removed]:
                parameters[name] = nest.local_arrays.get(name) or _parameter_for(name, arguments)
    return parameters


class KernelReader:
    """Collects the kernels of one graph."""

    def __init__(self) -> None:
        self.kernels: list[Kernel] = []
        # The key is a C++ kernel proxy, or a Triton kernel.
        self._readers: dict[object, list[NestReader]] = {}
        self._proxy: object = None
        self._finished: list[NestReader] = []
        # This kernel is about to be called, and has these parameters.
        self._calling: tuple[Kernel, list[str]] | None = None

    def _codegen_nodes(self, original: Callable[..., None], proxy: Any, nodes: list[Any]) -> None:
        self._proxy = proxy
        # Vector code takes a quarter of the time, and decides nothing but whether outer loops stay fused.
        if not isinstance(V.local_buffer_context, cpp.LocalBufferContext):
            proxy.picked_vec_isa = cpu_vec_isa.invalid_vec_isa
        try:
            original(proxy, nodes)
        finally:
            self._proxy = None
        for reader in self._readers.get(proxy, []):
            reader.finish()

    def _read_for_cpp(self, node: Any, indices: list[list[sympy.Expr]], kernel: Any) -> None:
        axes = dict(zip(kernel.itervars, kernel.call_ranges, strict=True))
        [reader] = self._readers.setdefault(self._proxy, [NestReader(axes, kernel.reduction_depth)])
        is_inner = sum(map(len, indices)) == len(axes)
        reader.read(node, indices, is_inner)
        # What follows a reduction is written out node by node.
        if not is_inner:
            reader.end_phase()

    def _read_for_triton(self, node: Any, indices: list[list[sympy.Expr]], kernel: Any) -> None:
        axes = {tree.index_sym(): tree.numel for tree in kernel.range_trees}
        kept_axes = sum(not tree.is_reduction for tree in kernel.range_trees)
        [reader] = self._readers.setdefault(kernel, [NestReader(axes, kept_axes)])
        meanings = {symbol: entry.expr for symbol, entry in kernel.range_tree_nodes.items()}
        flat = [[sympy.sympify(index).xreplace(meanings) for index in part] for part in indices]
        reader.read(node, flat, kernel.inside_reduction)

    def _codegen(self, original: Callable[..., None], node: Any, indices: list[list[sympy.Expr]]) -> None:
        # The vector kernels that follow a scalar one repeat its loops.
        if type(V.kernel) is cpp.CppKernel and self._proxy is not None:
            self._read_for_cpp(node, indices, V.kernel)
        elif type(V.kernel) is triton.TritonKernel:
            self._read_for_triton(node, indices, V.kernel)
        original(node, indices)

    def _merge_outer_loops(self, original: Callable[..., object], node: Any, proxies: list[object]) -> object:
        for proxy in proxies[1:]:
            [reader] = self._readers.pop(proxy)
            reader.nest.phases[0].fused_axes = node.outer_loop_fusion_depth
            self._readers[proxies[0]].append(reader)
        return original(node, proxies)

    def _finalize(self, original: Callable[..., None], group: object, proxy: object, nodes: list[Any]) -> None:
        self._finished += self._readers.pop(proxy)
        original(group, proxy, nodes)

    @contextlib.contextmanager
    def _calling_kernel(self, readers: list[NestReader], arguments: object, parameters: list[str]) -> Iterator[Kernel]:
        nests = [reader.nest for reader in readers]
        problem = next((reader.problem for reader in readers if reader.problem), None)
        kernel = Kernel(nests, _parameters_of(nests, arguments), problem)
        self._calling = (kernel, parameters) if nests else None
        yield kernel
        self._calling = None

    def _call_cpp(self, original: Callable[..., None], group: Any, *args: object) -> None:
        parameters = [declaration.split()[-1] for declaration in group.args.cpp_argdefs()[0]]
        with self._calling_kernel(self._finished, group.args, parameters):
            original(group, *args)
        self._finished = []

    def _flush_triton(self, original: Callable[..., None], kernel: object) -> None:
        for reader in self._readers.get(kernel, []):
            reader.end_phase()
        original(kernel)

    def _call_triton(self, original: Callable[..., None], kernel: Any, *args: object, **kwargs: object) -> None:
        parts = getattr(kernel, "sub_kernels", [kernel])
        readers = [reader for part in parts for reader in self._readers.pop(part, [])]
        for reader in readers:
            reader.finish(*(name for part in parts for name in (*part.removed_buffers, *part.inplaced_to_remove)))
            if kernel.args.workspace_args:
                reader.problem = "a kernel passes partial results through a workspace"
        parameters = [parameter.name for parameter in kernel.args.python_argdefs()[0]]
        with self._calling_kernel(readers if len(readers) == len(parts) else [], kernel.args, parameters) as read:
            read.is_concurrent = len(parts) > 1
            original(kernel, *args, **kwargs)

    def _write_call(self, _: object, code: Any, name: str, arguments: list[object], **__: object) -> None:
        unknown = Kernel([], {}, f"{name} is a template, a kernel of the user's, or of another kind that is not known")
        kernel, parameters = self._calling or (unknown, [])
        passed = {
            parameter: str(given).removesuffix(".item()")
            for parameter, given in zip(parameters, arguments, strict=False)
        }
        passed |= {array: array for nest in kernel.nests for array in nest.local_arrays.values()}
        if missing := [buffer for buffer, parameter in kernel.pointers.items() if parameter not in passed]:
            kernel.problem = f"{name} is not passed {missing[0]}, which it uses"
        pointers = {buffer: passed.get(parameter, "") for buffer, parameter in kernel.pointers.items()}
        code.writeline(f"fuseproof.launch({len(self.kernels)}, locals())")
        self.kernels.append(dataclasses.replace(kernel, pointers=pointers))

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with (
            wrapped(scheduler.SchedulerNode, "codegen", self._codegen),
            wrapped(cpp.CppKernelProxy, "codegen_nodes", self._codegen_nodes),
            wrapped(cpp.OuterLoopFusedSchedulerNode, "merge_outer_fusion_kernels", self._merge_outer_loops),
            wrapped(cpp.KernelGroup, "finalize_kernel", self._finalize),
            wrapped(cpp.KernelGroup, "call_kernel", self._call_cpp),
            wrapped(triton.TritonKernel, "codegen_body", self._flush_triton),
            wrapped(triton.TritonKernel, "call_kernel", self._call_triton),
            wrapped(triton_combo_kernel.ComboKernel, "call_kernel", self._call_triton),
            wrapped(wrapper.PythonWrapperCodegen, "generate_kernel_call", self._write_call),
            wrapped(wrapper.PythonWrapperCodegen, "define_kernel", lambda *_, **__: None),
        ):
            yield
