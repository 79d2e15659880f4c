"""Walks a functional form, and has a notation write down each statement."""

from abc import abstractmethod
from typing import Any

from fuseproof.emit.literals import decode
from fuseproof.functional import moves, rows
from fuseproof.functional.arrays import Array, Arrays, RefusedError
from fuseproof.functional.pointwise import lower_pointwise
from fuseproof.operator_table import OPERATORS
from fuseproof.program import Block, Case, Statement, Type, Value

BY_FAMILY = {
    "Create": moves.lower_creation,
    "Pointwise": lower_pointwise,
    "Reduce": rows.lower_reduction,
    "Scan": rows.lower_row_map,
    "Move": moves.lower_move,
    "ViewCopy": moves.lower_move,
    "Indexed": moves.lower_indexed,
}


class Lowering(Arrays):
    def __init__(self, case: Case) -> None:
        super().__init__(case.spelling)
        self.case = case
        self.arrays: dict[Value, Array] = {}

    @abstractmethod
    def named(self, value: Value, array: Array) -> Array:
        """Gives the result of a statement the name that the program has for it."""

    @abstractmethod
    def control(self, statement: Statement, args: dict[str, Any]) -> list[Array]:
        """Writes an `if`, a `for`, a `while` or a `print`."""

    def native(self, op: str, args: dict[str, Any], results: list[Type]) -> list[Array] | None:
        """Writes a statement for which the notation has an operator of its own, if it has."""
        return None

    def constant_inputs(self) -> dict[Value, Array]:
        """Some spellings write inputs into the program, as a model has its weights, since compilers then fold them."""
        first = {0: len(self.case.graph.params), 1: 1, 2: 0}[max(self.choice("weights", 5) - 2, 0)]
        given = list(zip(self.case.graph.params, self.case.calls[0].storages, strict=True))[first:]
        return {
            param: self.named(param, self.constant(decode(data.data, data.dtype), data.dtype, param.types[0].shape))
            for param, data in given
        }

    def block(self, block: Block) -> list[Array]:
        for statement in block.statements:
            args = {name: self._argument(arg) for name, arg in statement.args.items()}
            for value, array in zip(statement.results, self._statement(statement, args), strict=True):
                wanted = value.types[0]
                if (array.dtype, array.shape) != (wanted.dtype, wanted.shape):
                    raise AssertionError(f"{statement.op} was lowered to {array.dtype}{array.shape}, and not {wanted}")
                self.arrays[value] = self.named(value, array)
        return [self.arrays[value] for value in block.results]

    def _argument(self, arg: Any) -> Any:
        if isinstance(arg, list):
            return [self._argument(item) for item in arg]
        return self.arrays[arg] if isinstance(arg, Value) else arg

    def _statement(self, statement: Statement, args: dict[str, Any]) -> list[Array]:
        op = statement.op
        if statement.blocks or op == "print":
            return self.control(statement, args)
        results = [value.types[0] for value in statement.results]
        if own := self.native(op, args, results):
            return own
        match op:
            case "clone" | "to":
                return [self.cast(args["self"], results[0].dtype)]
            case "sort" | "topk":
                return rows.lower_sort(self, op, args, results)
            case "softmax" | "log_softmax":
                return [rows.lower_row_map(self, op, args, results[0])]
            case "layer_norm" | "rms_norm":
                return [rows.lower_norm(self, op, args, results[0])]
            case "matmul":
                return [self.cast(self.matmul(args["self"], args["other"], results[0].shape), results[0].dtype)]
        if OPERATORS[op].family not in BY_FAMILY:
            raise RefusedError(f"it has no {op}")
        return [BY_FAMILY[OPERATORS[op].family](self, op, args, results[0])]
