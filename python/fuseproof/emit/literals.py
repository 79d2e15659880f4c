"""Numbers and tensors as Python source."""

import base64
import itertools
import math
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from fuseproof.program import DTYPE_BYTES, TORCH_DTYPES, Storage, Tensor, dense_strides

Scalar = bool | int | float

# More than this would bury a script, and is packed.
MOST_LISTED = 512
FORMATS = {"bool": "?", "u8": "B", "i8": "b", "i32": "i", "i64": "q", "f16": "e", "f32": "f", "f64": "d"}


@dataclass
class Source:
    """An argument that is an expression."""

    text: str


def number_text(number: Scalar) -> str:
    return f'float("{number}")' if isinstance(number, float) and not math.isfinite(number) else repr(number)


def dtype_text(dtype: str) -> str:
    return f"torch.{TORCH_DTYPES[dtype]}"


def device_text(device: str) -> str:
    return "" if device == "cpu" else f", device={device!r}"


def nested_text(items: Sequence[str], shape: Sequence[int]) -> str:
    if not shape:
        return items[0]
    step = len(items) // shape[0]
    return "[" + ", ".join(nested_text(items[i * step : (i + 1) * step], shape[1:]) for i in range(shape[0])) + "]"


def tensor_text(items: Sequence[str], dtype: str, shape: list[int], device: str) -> str:
    options = f"dtype={dtype_text(dtype)}{device_text(device)}"
    return f"torch.tensor({nested_text(items, shape)}, {options})" if items else f"torch.zeros({shape}, {options})"


def decode(data: bytes, dtype: str) -> list[Scalar]:
    count = len(data) // DTYPE_BYTES[dtype]
    if dtype == "bf16":
        return decode(b"".join(b"\0\0" + data[2 * i : 2 * i + 2] for i in range(count)), "f32")
    return list(struct.unpack_from(f"<{count}{FORMATS[dtype]}", data))


def shortest_text(number: Scalar, dtype: str) -> str:
    """An f32 printed as a double has twice the digits that it needs."""
    if dtype == "f32" and abs(number) < 1e38:
        for digits in range(6, 10):
            short = float(f"{number:.{digits}g}")
            if struct.pack("f", short) == struct.pack("f", number):
                return repr(short)
    return number_text(number)


def stored_text(storage: Storage, shape: list[int], device: str, is_reinterpreted: bool) -> str:
    """A new tensor that is the whole storage."""
    numbers = decode(storage.data, storage.dtype)
    # A NaN may be the bytes of an integer, which must not change.
    if len(numbers) <= MOST_LISTED and not any(n != n and is_reinterpreted for n in numbers):
        return tensor_text([shortest_text(number, storage.dtype) for number in numbers], storage.dtype, shape, device)
    packed = base64.b64encode(zlib.compress(storage.data)).decode()
    moved = "" if device == "cpu" else f".to({device!r})"
    return f'unpack("{packed}", {dtype_text(storage.dtype)}, {shape}){moved}'


def elements_of(storage: Storage, tensor: Tensor) -> list[Scalar]:
    numbers = decode(storage.data, tensor.dtype)
    points = itertools.product(*map(range, tensor.shape))
    return [numbers[tensor.offset + sum(i * s for i, s in zip(point, tensor.strides, strict=True))] for point in points]


def is_whole(tensor: Tensor, storage: Storage) -> bool:
    fills_it = math.prod(tensor.shape) * DTYPE_BYTES[tensor.dtype] == len(storage.data)
    is_plain = tensor.offset == 0 and tensor.strides == dense_strides(tensor.shape)
    return tensor.dtype == storage.dtype and fills_it and is_plain
