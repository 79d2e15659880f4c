"""A `torch.library` operator, as an `op` whose body is what its kernel did."""

import re
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils import _pytree as pytree

from fuseproof import UnsupportedError
from fuseproof.exporting.lowering import run_kernel
from fuseproof.exporting.memory import Snapshot, is_plain
from fuseproof.exporting.objects import tensors_in
from fuseproof.exporting.statements import Line, lines_of, tidy
from fuseproof.exporting.tracer import CustomCall, Tracer, named_arguments
from fuseproof.exporting.training import TrainingState
from fuseproof.exporting.written import CallWatcher
from fuseproof.storages import storage_id

RESERVED_NAMESPACES = {"prim", "onnx"}


class BodyTracer(Tracer):
    """A kernel in C++, Triton or NumPy writes to memory unseen, and the body would silently lack that."""

    def __init__(self, custom_call: CustomCall) -> None:
        super().__init__({}, custom_call)
        self.expected = Snapshot()

    def require_no_unseen_write(self, tensors: list[torch.Tensor]) -> None:
        if any(map(self.expected.has_changed, filter(is_plain, tensors))):
            raise UnsupportedError("the custom operator's kernel writes to memory other than by PyTorch's operators")

    def users_operator(self, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        operands = tensors_in((args, kwargs))
        self.require_no_unseen_write(operands)
        result = super().users_operator(func, args, kwargs)
        for tensor in operands + tensors_in(result):
            self.expected.renew(tensor)
        return result


class Definitions:
    """The operators of one case. A body holds the numbers and shapes of its call, so an operator may have several."""

    def __init__(self, training: TrainingState) -> None:
        self.lines: list[Line] = []
        self._training = training
        self._names: dict[tuple[str, ...], str] = {}

    def call(self, caller: Tracer, func: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        body = BodyTracer(self.call)
        arguments = named_arguments(func, args, kwargs)
        for name, argument in arguments.items():
            for tensor in tensors_in(argument):
                body.values.add_input(tensor, name)
                body.expected.keep(tensor)
        try:
            with torch._C._EnableTorchFunction(), body, CallWatcher(body, self._training, is_in_an_operator=True):
                returned = run_kernel(func, args, kwargs)
        finally:
            # The caller must see a tensor that the kernel captured as it was before the call.
            passed, after = body.values.inputs.arguments, Snapshot()
            for each in passed:
                after.keep(each.as_passed)
            body.values.inputs.snapshot.restore()
            caller.values.protect([each.tensor for each in passed])
            caller.failure = caller.failure or body.failure
        if body.failure:
            raise body.failure
        if body.values.inputs.moved():
            raise UnsupportedError("it gives an argument another shape or storage")
        operands = [caller.values.of(each.tensor) for each in passed]
        after.restore()

        results = tensors_in(returned)
        body.require_no_unseen_write([each.tensor for each in passed] + results)
        if any(not isinstance(leaf, torch.Tensor | None) for leaf in pytree.tree_leaves(returned)):
            raise UnsupportedError("a custom operator can return only tensors")
        if not all(body.values.knows(tensor) or body.values.has_made(tensor) for tensor in results):
            raise UnsupportedError("its kernel makes a result other than by PyTorch's operators")
        name = self._define(func, body, arguments, results)

        for each in passed:
            caller.values.need_strides(each.tensor)
        caller.values.written |= body.values.written
        names = caller.writer.add_all(len(results), name, *operands, wish=func._opname)
        for tensor, result in zip(results, names, strict=True):
            is_fresh = body.values.has_made(tensor) and not caller.values.has_made(tensor)
            (caller.values.bind_storage if is_fresh else caller.values.bind_view)(tensor, result)
        return returned

    def _define(self, func: OpOverload, body: Tracer, arguments: dict[str, Any], results: list[torch.Tensor]) -> str:
        for tensor in results:
            body.writer.block.results.append(body.values.of(tensor))
            body.values.need_strides(tensor)
        tidy(body.writer.block)

        # The marks are those of the schema, so that `check` finds a write that it does not declare.
        declared = [param.name for param in func._schema.arguments if param.alias_info and param.alias_info.is_write]
        written = {storage_id(tensor) for name in declared for tensor in tensors_in(arguments.get(name))}
        written |= body.values.written - set(map(storage_id, tensors_in(arguments)))
        params = [
            f"Tensor{f'(a{i}!)' * (storage_id(each.tensor) in written)} {each.name}"
            for i, each in enumerate(body.values.inputs.arguments)
        ]
        are_fresh = all(map(body.values.has_made, results)) and len(set(map(storage_id, results))) == len(results)
        kind = "schema" if are_fresh else "conservative"
        signature = f"({', '.join(params)}) -> ({', '.join(['Tensor'] * len(results))}) alias={kind}"
        lines = lines_of(signature, body.writer.block)

        namespace = func.namespace + "_" * (func.namespace in RESERVED_NAMESPACES)
        stem = re.sub(r"[^\w:]", "_", f"{namespace}::{func._opname}", flags=re.ASCII)
        key = (stem, *(line.text for line in lines))
        if key not in self._names:
            name, number = stem, 1
            while name in self._names.values():
                number += 1
                name = f"{stem}_{number}"
            self._names[key] = name
            self.lines += [Line(f"op {name}{lines[0].text}"), *lines[1:], Line("")]
        return self._names[key]
