"""The loop of a worker, which speaks fuseproof's target protocol on standard input and output."""

import json
import os
from collections.abc import Callable, Mapping
from typing import NoReturn

from fuseproof.program import Json

PROTOCOL = 1
FEATURES = [
    *("mutation", "broadcasting", "promotion", "number-operands", "optional-arguments", "dtype-views", "empty-tensors"),
    *("scalar-tensors", "strided-inputs", "shared-inputs", "several-calls", "number-arguments", "out-arguments"),
]


def serve(handlers: Mapping[str, Callable[[Json], Json]]) -> NoReturn:
    # A compiler, or what it starts, may print or read, and must not touch the protocol's streams.
    with os.fdopen(os.dup(0), encoding="utf-8") as requests, os.fdopen(os.dup(1), "w", encoding="utf-8") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        for line in requests:
            request = json.loads(line)
            print(json.dumps(handlers[request["type"]](request)), file=replies, flush=True)
    # Unloading a compiler can take a second, and does nothing for anyone.
    os._exit(0)
