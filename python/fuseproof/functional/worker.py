"""A worker that is given functional forms. Each case then has one call, whose inputs are whole storages."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn

from fuseproof.functional.arrays import RefusedError
from fuseproof.functional.script import NUMPY_DTYPES
from fuseproof.operator_table import OPERATORS
from fuseproof.program import DTYPE_BYTES, Case, Json, dense_strides, read_case
from fuseproof.serving import FEATURES, PROTOCOL, serve


def arrays_of(case: Case) -> list[Any]:
    import numpy as np

    call = case.calls[0]
    return [
        np.frombuffer(bytearray(storage.data), NUMPY_DTYPES[storage.dtype]).reshape(tensor.shape)
        for storage, tensor in zip(call.storages, call.inputs, strict=True)
    ]


def result_of(inputs: Sequence[Any], outputs: Sequence[Any], printed: Sequence[Any] = ()) -> Json:
    """The arrays are NumPy's, and the inputs are as the call left them."""
    dtypes = {numpys: ours for ours, numpys in NUMPY_DTYPES.items()}
    storages = [x.tobytes().hex() for x in inputs]

    def stored(x: Any) -> Json:
        storages.append(x.tobytes().hex())
        place = {"storage": len(storages) - 1, "offset": 0, "strides": dense_strides(x.shape)}
        return {"dtype": dtypes[x.dtype.name], "shape": x.shape} | place

    return {"outputs": [stored(x) for x in outputs], "printed": [stored(x) for x in printed], "storages": storages}


def first_line(error: Exception) -> str:
    return next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)[:400]


class FunctionalWorker(ABC):
    name: ClassVar[str]
    # Each stage has its relaxations, and each of those has a reproducer in corpus/array-relaxations.
    stages: ClassVar[dict[str, list[str]]]
    # These derived operators reach the compiler whole.
    whole: ClassVar[list[str]]
    # It lacks these operators, dtypes and features.
    lacks: ClassVar[set[str]]
    cost: ClassVar[float]
    # The values that each option may have, besides `without`.
    options: ClassVar[dict[str, list[str]]] = {}
    settings: ClassVar[dict[str, list[str]]] = {}

    description: str | None = None

    @abstractmethod
    def load(self) -> str:
        """Imports the compiler, and returns its name and version."""

    @abstractmethod
    def run_case(self, case: Case, stage: str) -> Json:
        """Returns the call's result, or raises RefusedError."""

    @abstractmethod
    def script_for(self, case: Case, request: Json) -> str: ...

    def _misuse(self, request: Json) -> str | None:
        if request["target"] != self.name and "/" not in request["target"]:
            return f"{self.name} has no variants, so there is no {request['target']}"
        known = self.options | self.settings | {"without": list(self.stages.values())[-1]}
        for key, value in request["options"].items():
            if value not in known.get(key, []):
                usage = ", ".join(f"{name}={'|'.join(values)}" for name, values in known.items())
                return f"{self.name} takes --target-option {usage}; not {key}={value}"
        return None

    def hello(self, request: Json) -> Json:
        if request["protocol"] != PROTOCOL:
            return {"protocol": PROTOCOL}
        if misuse := self._misuse(request):
            return {"bad_usage": misuse}
        try:
            self.description = self.load() if request["will_run"] else None
        except ImportError as error:
            return {
                "unavailable": f"{sys.executable} cannot import what {self.name} needs ({error}). Install it there "
                f"with `pip install 'fuseproof[{self.name}]'`, or set FUSEPROOF_PYTHON to a Python that has it"
            }
        without = request["options"].get("without")
        return {
            "protocol": PROTOCOL,
            "description": self.description or self.name,
            "functional": {"whole": self.whole},
            "stages": [
                {"name": name, "relaxations": [each for each in relaxations if each != without]}
                for name, relaxations in self.stages.items()
            ],
            "script": "repro.py",
            "operators": [
                each for name, info in OPERATORS.items() if name not in self.lacks for each in info.spellings
            ],
            "dtypes": [dtype for dtype in DTYPE_BYTES if dtype not in self.lacks],
            "features": [feature for feature in FEATURES if feature not in self.lacks],
            "settings": self.settings,
            "cost": self.cost,
        }

    def _answer(self, case: Case, stage: str) -> Json:
        try:
            return {"status": "ran", "calls": [self.run_case(case, stage)]}
        except RefusedError as error:
            return {"status": "refused", "message": str(error)}

    def run(self, request: Json) -> Json:
        results = [self._answer(read_case(case), request["stage"]) for case in request["cases"]]
        return {"id": request["id"], "results": results}

    def script(self, request: Json) -> Json:
        try:
            return {"id": request["id"], "text": self.script_for(read_case(request["case"]), request)}
        except RefusedError as error:
            return {"id": request["id"], "refused": str(error)}

    def serve(self) -> NoReturn:
        serve({"hello": self.hello, "run": self.run, "script": self.script})
