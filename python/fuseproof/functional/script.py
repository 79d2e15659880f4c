"""The `repro.py` of a functional form. It needs only the compiler, and holds that to the reference's bounds."""

import base64
import textwrap
import zlib
from importlib.resources import files

from fuseproof.emit.literals import MOST_LISTED, decode, nested_text, shortest_text
from fuseproof.program import TORCH_DTYPES, Case, Json, Storage, read_storages

# bfloat16 is a name that JAX gives to NumPy.
NUMPY_DTYPES = TORCH_DTYPES


def packed_text(data: bytes) -> str:
    lines = textwrap.wrap(base64.b64encode(zlib.compress(data)).decode(), 112)
    return "zlib.decompress(base64.b64decode(\n" + "".join(f'    "{line}"\n' for line in lines) + "))"


def array_text(storage: Storage, shape: list[int]) -> str:
    numbers, dtype = decode(storage.data, storage.dtype), repr(NUMPY_DTYPES[storage.dtype])
    if not numbers:
        return f"np.zeros({shape}, {dtype})"
    if len(numbers) > MOST_LISTED:
        return f"np.frombuffer({packed_text(storage.data)}, {dtype}).reshape({shape}).copy()"
    return f"np.array({nested_text([shortest_text(number, storage.dtype) for number in numbers], shape)}, {dtype})"


def bounds_text(bounds: list[list[str] | None] | None) -> str:
    def end(text: str) -> str:
        return f'float("{text}")' if "n" in text else text

    return "{" + ", ".join(f"{i}: ({end(b[0])}, {end(b[1])})" for i, b in enumerate(bounds or []) if b) + "}"


def source_of(package: str, module: str) -> str:
    """The code by which the worker runs a case, without its docstring, so that the script does just the same."""
    return files(package).joinpath(module).read_text(encoding="utf-8").split('"""', 2)[2].strip()


def script_text(case: Case, request: Json, found_with: str | None, parts: list[str]) -> str:
    """The parts must define VERSION, STAGES, and `outputs(stage)`, which runs the program on INPUTS."""
    call, expected, bounds = case.calls[0], request["expected"][0], request["bounds"][0]
    storages = read_storages(expected["storages"])
    names = [value.name for value in case.graph.results] + [f"print {i}" for i in range(len(expected["printed"]))]
    results = zip(names, expected["outputs"] + expected["printed"], bounds["outputs"] + bounds["printed"], strict=True)
    data = [
        "INPUTS = [",
        *(f"    {array_text(storage, x.shape)}," for storage, x in zip(call.storages, call.inputs, strict=True)),
        "]",
        "# Each result has its exact value, and the range for each element that rounding can move.",
        "EXPECTED = [",
        *(
            f"    ({name!r}, {array_text(storages[x['storage']], x['shape'])}, {bounds_text(b)}),"
            for name, x, b in results
        ),
        "]",
    ]
    tail = files(__package__).joinpath("script_tail.txt").read_text(encoding="utf-8")
    body = "\n\n\n".join([*parts, "\n".join(data), tail])
    head = "# This script exits 1 if the last stage gives a wrong result, 3 if it raises an error, and 0 otherwise.\n"
    head += f"# It was written for {found_with}.\n" if found_with else ""
    return head + ("import base64\nimport sys\nimport zlib\n" if "zlib." in body else "import sys\n") + body
