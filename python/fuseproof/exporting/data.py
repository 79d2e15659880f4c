"""The values of a tensor, as a statement that makes it."""

import torch

from fuseproof.emit.literals import shortest_text
from fuseproof.exporting.statements import Name
from fuseproof.exporting.writer import Writer

# A longer list would bury the program, and be slow to read.
MOST_LISTED = 4096
# So many digits always read back as the same number.
DIGITS = {torch.float16: 5, torch.bfloat16: 4}
BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def is_uniform(data: torch.Tensor) -> bool:
    # The bits tell -0.0 from 0.0, and make a NaN equal to itself.
    bits = data.detach().flatten().view(BITS[data.element_size()])
    return bits.numel() > 1 and bool((bits == bits[0]).all())


def numbers_to_list(data: torch.Tensor) -> int:
    return 1 if is_uniform(data) else int(data.numel())


def literal(number: float, dtype: torch.dtype) -> str:
    if dtype in DIGITS:
        return repr(float(f"{number:.{DIGITS[dtype]}g}"))
    return shortest_text(number, "f32") if dtype == torch.float32 and abs(number) < 1e38 else repr(number).lower()


def add_listed(writer: Writer, data: torch.Tensor, wish: str) -> Name:
    """A fresh, contiguous tensor with just those values."""
    shape, flat = list(data.shape), data.detach().cpu().flatten()
    if is_uniform(flat):
        return writer.add("full", shape, flat[0].item(), dtype=data.dtype, wish=wish)
    listed = ", ".join(literal(number, data.dtype) for number in flat.tolist())
    return writer.add("tensor", Name(f"[{listed}]"), shape=shape, dtype=data.dtype, wish=wish)
