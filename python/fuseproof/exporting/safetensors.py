"""Writes the safetensors format. The library of that name needs NumPy to do so, which PyTorch does not."""

import ctypes
import json
import struct
from pathlib import Path

import torch

from fuseproof.exporting.writer import dtype_name

LENGTH = struct.Struct("<Q")
METADATA = {"written_by": "fuseproof"}
MOST_HEADER_BYTES = 100_000_000


def write_tensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    # With the widest dtypes first, each tensor is aligned.
    ordered = sorted(tensors.items(), key=lambda item: -item[1].element_size())
    header: dict[str, object] = {"__metadata__": METADATA}
    offset = 0
    for name, tensor in ordered:
        ends = [offset, offset := offset + tensor.nbytes]
        header[name] = {"dtype": dtype_name(tensor.dtype).upper(), "shape": list(tensor.shape), "data_offsets": ends}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % LENGTH.size)
    with path.open("wb") as file:
        file.write(LENGTH.pack(len(text)) + text)
        for _, tensor in ordered:
            dense = tensor.cpu().contiguous()
            file.write((ctypes.c_char * dense.nbytes).from_address(dense.data_ptr()))


def is_ours(path: Path) -> bool:
    """Whether the file's header says that fuseproof wrote it."""
    try:
        with path.open("rb") as file:
            (length,) = LENGTH.unpack(file.read(LENGTH.size))
            return bool(json.loads(file.read(min(length, MOST_HEADER_BYTES)))["__metadata__"] == METADATA)
    except (OSError, ValueError, LookupError, TypeError, struct.error):
        return False
