"""Spellings that keep clear of the commonest bugs of ONNX Runtime's kernels, so that a campaign gets past them.

docs/array-findings.md lists the bugs, and `--target-option workarounds=false` shows them.
"""

import math

from fuseproof.emit.literals import decode
from fuseproof.functional.arrays import FLOATS, Array, joint_shape
from fuseproof.functional.moves import flattened
from fuseproof.onnx_models.emit import Model
from fuseproof.program import Case


def has_negative_zero(case: Case) -> bool:
    """One that arithmetic gives may have either sign anyway."""
    numbers = flattened([list(statement.args.values()) for statement in case.graph.walk()])
    for storage in case.calls[0].storages:
        numbers += decode(storage.data, storage.dtype) if storage.dtype in FLOATS else []
    return any(isinstance(n, float) and -1e-7 < n <= 0 and math.copysign(1, n) < 0 for n in numbers)


class Careful(Model):
    def __init__(self, case: Case) -> None:
        self._keeps_signs = has_negative_zero(case)
        super().__init__(case)

    def reduce(self, op: str, x: Array, axes: list[int], keepdim: bool) -> Array:
        """ReduceSum adds i64s as doubles, and CumSum does not."""
        if op != "sum" or x.dtype != "i64" or not x.size:
            return super().reduce(op, x, axes, keepdim)
        for axis in axes:
            x = self.slice(self.along("cumsum", x, axis), axis, range(x.shape[axis])[-1:])
        return self.reshape(x, [size for axis, size in enumerate(x.shape) if keepdim or axis not in axes])

    def apply(self, op: str, *operands: Array) -> Array:
        x = operands[-1]
        if op == "gelu_by_tanh" and x.dtype == "f64":
            return self._gelu_by_tanh(x)
        if op == "where" and x.dtype in FLOATS and self._keeps_signs:
            return self._gathered(*operands)
        return super().apply(op, *operands)

    def _gelu_by_tanh(self, x: Array) -> Array:
        """Gelu takes its constants as f32s."""
        cube = self.apply("mul", self.apply("square", x), x)
        inner = self.apply("add", x, self.apply("mul", self.number(0.044715, "f64"), cube))
        gate = self.apply("tanh", self.apply("mul", self.number(math.sqrt(2 / math.pi), "f64"), inner))
        half = self.apply("mul", self.number(0.5, "f64"), x)
        return self.apply("mul", half, self.apply("add", self.number(1, "f64"), gate))

    def _gathered(self, condition: Array, then: Array, otherwise: Array) -> Array:
        """Where loses the sign of a zero."""
        shape = joint_shape(condition.shape, then.shape, otherwise.shape)
        index, *choices = (self.reshape(self.broadcast(x, shape), [1, *shape]) for x in (condition, otherwise, then))
        return self.reshape(self.take_along(self.concatenate(choices, 0), 0, self.cast(index, "i64")), shape)
