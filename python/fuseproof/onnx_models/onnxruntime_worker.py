"""The worker of `--target onnxruntime`."""

import re

from fuseproof.functional.worker import first_line
from fuseproof.onnx_models.emit import LACKS, Model
from fuseproof.onnx_models.onnxruntime_workarounds import Careful
from fuseproof.onnx_models.worker import OnnxWorker
from fuseproof.program import Case

RELAXATIONS = [
    *("unsigned-zeros", "dropped-casts", "polynomials", "absolute-errors", "reciprocal-division"),
    *("unordered-nans", "unspecified-overflow"),
]
LEVELS = ["ORT kernels", *(f"ORT {level} optimisations" for level in ("basic", "extended", "layout"))]


class OnnxRuntimeWorker(OnnxWorker):
    name = "onnxruntime"
    runner = "fuseproof.onnx_models.onnxruntime_runner"
    stages = dict.fromkeys(LEVELS, RELAXATIONS)
    # It has hardly a kernel for bf16 on a CPU.
    lacks = LACKS | {"bf16"}
    cost = 0.002
    options = {"emit": ["onnx", "onnxtxt"], "workarounds": ["true", "false"]}

    def model_of(self, case: Case) -> Model:
        return Model(case) if case.options.get("workarounds") == "false" else Careful(case)

    def reason_for(self, error: Exception) -> str:
        return re.sub(r"\(\d+\)| node with name.*", "", first_line(error).split(" : ", 3)[-1])


def main() -> None:
    OnnxRuntimeWorker().serve()
