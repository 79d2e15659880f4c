"""Inductor's wrapper: the Python that allocates the buffers, calls libraries and launches the kernels.

It is run as it was generated, but for three things. It calls a `Machine` in the place of each kernel. It tells the
machine where each of Inductor's library calls begins and ends. And it allocates through PyTorch's dispatcher.
"""

import ast
import contextlib
import types
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import torch
from torch._inductor import scheduler
from torch._inductor.codegen.wrapper import PythonWrapperCodegen
from torch._inductor.graph import GraphLowering

from fuseproof.inductor.patching import wrapped

Variables = dict[str, Any]
# A call of anything else may touch memory without our seeing it. Operators pass through the dispatcher.
KNOWN_CALLS = (
    *("fuseproof.", "torch.ops.", "aten.", "extern_kernels.", "inductor_ops.", "math.", "torch.sym_", "torch.cuda."),
    *("assert_", "empty_strided", "reinterpret_tensor", "alloc_from_pool", "args.clear", "locals", "align", "device"),
    *("get_raw_stream", "copy_misaligned", "copy_if_misaligned", "float", "int", "bool", "max", "min", "abs"),
)
KNOWN_METHODS = ("item", "copy_", "size", "stride", "storage_offset")
KNOWN_STATEMENTS = (ast.Assign, ast.Delete, ast.Expr, ast.Return, ast.With, ast.Assert, ast.Raise)


class Machine(Protocol):
    def launch(self, kernel: int, variables: Variables) -> None: ...
    def begin(self, operation: str, variables: Variables) -> None: ...
    def end(self, operation: str, variables: Variables) -> None: ...
    def stop(self, variables: Variables) -> None: ...


def _is_a_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and not statement.orelse and isinstance(statement.body[0], ast.Raise)


def _imports_for_a_gpu(statement: ast.stmt) -> bool:
    """Only the kernels and their launches need these."""
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        return False
    names = [getattr(statement, "module", ""), *(each.name for each in statement.names)]
    return any("triton" in name or name.startswith("_cuda_") for name in names)


def _first_unknown_line(tree: ast.Module) -> str | None:
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    call = next(function for function in functions if function.name == "call")
    for node in (each for statement in call.body for each in ast.walk(statement)):
        if isinstance(node, ast.stmt) and not (isinstance(node, KNOWN_STATEMENTS) or _is_a_guard(node)):
            return ast.unparse(node).splitlines()[0]
        if isinstance(node, ast.Call):
            name = node.func.id if isinstance(node.func, ast.Name) else ast.unparse(node.func)
            if not (name.startswith(KNOWN_CALLS) or name.endswith("Error") or name.split(".")[-1] in KNOWN_METHODS):
                return ast.unparse(node)
    return None


def _allocator(device: str) -> Callable[..., torch.Tensor]:
    return lambda shape, strides, dtype: torch.empty_strided(shape, strides, dtype=dtype, device=device)


class Wrapper:
    def __init__(self) -> None:
        self.text = ""
        self.unknown_line: str | None = None
        self.constants: dict[str, torch.Tensor] = {}
        self._module = types.ModuleType("torch._inductor.fuseproof_wrapper")

    def runs_on(self, machine: Machine) -> None:
        vars(self._module)["fuseproof"] = machine

    def _load(self, _: object, graph: Any, code: Any) -> types.ModuleType:
        self.text, self.constants = code.value, dict(graph.constants)
        tree = ast.parse(self.text)
        self.unknown_line = _first_unknown_line(tree)
        tree.body = [statement for statement in tree.body if not _imports_for_a_gpu(statement)]
        names = vars(self._module)
        names.update(graph.constants, __file__="<wrapper>", **graph.torchbind_constants)
        # The constants are declared as None, and given their values once the module has run.
        exec(compile(tree, "<wrapper>", "exec"), names)
        names.update(graph.constants)
        names.update({f"empty_strided_{device}": _allocator(device) for device in ("cpu", "cuda")})
        names.update(dict.fromkeys(("copy_misaligned", "copy_if_misaligned", "get_raw_stream"), lambda x: x))
        names.update(assert_alignment=lambda *_: None)
        return self._module

    @staticmethod
    def _bracket(original: Callable[..., None], node: Any, code: Any) -> None:
        code.writeline(f"fuseproof.begin({node.get_name()!r}, locals())")
        original(node, code)
        code.writeline(f"fuseproof.end({node.get_name()!r}, locals())")

    @staticmethod
    def _return(original: Callable[..., None], code: Any, names: list[str]) -> None:
        code.wrapper_call.writeline("fuseproof.stop(locals())")
        original(code, names)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with (
            wrapped(GraphLowering, "_compile_to_module_lines", self._load),
            wrapped(scheduler.ExternKernelSchedulerNode, "codegen", self._bracket),
            wrapped(PythonWrapperCodegen, "generate_return", self._return),
        ):
            yield
