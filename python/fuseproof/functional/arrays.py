"""The operations on immutable arrays that a target's notation must have. They mean what they do in NumPy."""

import math
import struct
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from fuseproof.emit.literals import Scalar
from fuseproof.program import DTYPE_BYTES

Shape = list[int]
HALVES = ("f16", "bf16")
FLOATS = (*HALVES, "f32", "f64")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class RefusedError(Exception):
    """The notation cannot say it."""


@dataclass
class Array:
    text: str
    dtype: str
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def joint_shape(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*([1] * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return [next((size for size in sizes if size != 1), 1) for sizes in columns]


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return [*shape[:axis], size, *shape[axis + 1 :]]


def held_as(number: Scalar, dtype: str) -> Scalar:
    """The number that a literal becomes. As in PyTorch, it reaches 16 bits by way of f32."""
    if dtype == "bool":
        return bool(number)
    if dtype not in FLOATS:
        span = 1 << (8 * DTYPE_BYTES[dtype])
        least = 0 if dtype == "u8" else -span // 2
        return (int(number) - least) % span + least
    if dtype == "f64" or not math.isfinite(number):
        return float(number)
    try:
        single = struct.pack("<f", number)
        if dtype == "bf16":
            bits = int.from_bytes(single, "little")
            single = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).to_bytes(4, "little")
        held: float = struct.unpack("<f", single)[0]
        return struct.unpack("<e", struct.pack("<e", held))[0] if dtype == "f16" else held
    except OverflowError:
        return math.copysign(math.inf, number)


class Arrays(ABC):
    """A notation writes each operation down, and returns the array that stands for its result."""

    def __init__(self, spelling: int) -> None:
        self._spelling = spelling

    def choice(self, topic: str, ways: int = 2) -> int:
        """Picks among equivalent ways. It depends on no statement, so it stays the same while a case is reduced."""
        return zlib.crc32(f"{topic} {self._spelling} {topic}".encode()) // 7 % ways if self._spelling else 0

    @abstractmethod
    def constant(self, numbers: Sequence[Scalar], dtype: str, shape: Shape) -> Array:
        """The dtype must hold the numbers."""

    @abstractmethod
    def iota(self, count: int) -> Array:
        """It counts from 0, in i64."""

    @abstractmethod
    def _cast(self, x: Array, dtype: str) -> Array: ...

    @abstractmethod
    def _reshape(self, x: Array, shape: Shape) -> Array: ...

    @abstractmethod
    def _broadcast(self, x: Array, shape: Shape) -> Array: ...

    @abstractmethod
    def _permute(self, x: Array, order: list[int]) -> Array: ...

    @abstractmethod
    def _slice(self, x: Array, axis: int, part: range) -> Array: ...

    @abstractmethod
    def apply(self, op: str, *operands: Array) -> Array:
        """A pointwise operator of the language, by its name. But for a condition, the operands have one dtype."""

    @abstractmethod
    def reduce(self, op: str, x: Array, axes: list[int], keepdim: bool) -> Array:
        """One of sum, prod, mean, amax, amin, argmax and argmin. The last two take one axis."""

    @abstractmethod
    def along(self, op: str, x: Array, axis: int) -> Array:
        """One of cumsum, softmax and log_softmax."""

    @abstractmethod
    def sort(self, x: Array, axis: int, descending: bool, count: int) -> list[Array]:
        """The first values of a stable order, and their positions."""

    @abstractmethod
    def matmul(self, a: Array, b: Array, shape: Shape) -> Array: ...

    @abstractmethod
    def concatenate(self, parts: list[Array], axis: int) -> Array: ...

    @abstractmethod
    def flip(self, x: Array, axes: list[int]) -> Array: ...

    @abstractmethod
    def tile(self, x: Array, counts: list[int]) -> Array: ...

    @abstractmethod
    def pad(self, x: Array, amounts: list[tuple[int, int]], value: Array) -> Array:
        """A negative amount cuts off less than the whole axis."""

    @abstractmethod
    def replace(self, x: Array, axis: int, part: range, values: Array) -> Array: ...

    @abstractmethod
    def take(self, x: Array, axis: int, index: Array) -> Array: ...

    @abstractmethod
    def take_along(self, x: Array, axis: int, index: Array) -> Array: ...

    @abstractmethod
    def put(self, x: Array, indices: list[Array | None], values: Array, adds: bool) -> Array:
        """`x[indices] = values`, or `+=` with duplicates counted."""

    @abstractmethod
    def put_along(self, x: Array, axis: int, index: Array, values: Array, adds: bool) -> Array:
        """The values have the shape of the index."""

    def bitcast(self, x: Array, dtype: str, shape: Shape) -> Array:
        raise RefusedError("it has no dtype views")

    def number(self, number: Scalar, dtype: str) -> Array:
        return self.constant([held_as(number, dtype)], dtype, [])

    def full(self, number: Scalar, dtype: str, shape: Shape) -> Array:
        return self.broadcast(self.number(number, dtype), shape)

    def cast(self, x: Array, dtype: str) -> Array:
        return x if x.dtype == dtype else self._cast(x, dtype)

    def widened(self, x: Array) -> Array:
        """The language rounds a composite of 16 bits only once, and has no arithmetic on bools but through integers."""
        return self.cast(x, "f32" if x.dtype in HALVES else "i32" if x.dtype == "bool" else x.dtype)

    def reshape(self, x: Array, shape: Shape) -> Array:
        return x if x.shape == shape else self._reshape(x, shape)

    def broadcast(self, x: Array, shape: Shape) -> Array:
        return x if x.shape == shape else self._broadcast(x, shape)

    def permute(self, x: Array, order: list[int]) -> Array:
        return x if order == sorted(order) else self._permute(x, order)

    def slice(self, x: Array, axis: int, part: range) -> Array:
        return x if len(part) == x.shape[axis] else self._slice(x, axis, part)

    def ramp(self, count: int, axis: int, rank: int) -> Array:
        """An iota that runs along one of that many axes."""
        return self.reshape(self.iota(count), [count] + [1] * (rank - 1 - axis))
