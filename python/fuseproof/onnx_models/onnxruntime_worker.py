"""The worker of `--target onnxruntime`."""

from fuseproof.functional.worker import first_line
from fuseproof.onnx_models.emit import LACKS
from fuseproof.onnx_models.worker import OnnxWorker

RELAXATIONS = ["unsigned-zeros", "dropped-casts", "inverted-divisors", "loose-functions", "shifted-moments", "fused-biases", "reciprocals"]
LEVELS = ["no optimisation", "basic optimisations", "extended optimisations", "all optimisations"]


class OnnxRuntimeWorker(OnnxWorker):
    name = "onnxruntime"
    runner = "fuseproof.onnx_models.onnxruntime_runner"
    stages = dict.fromkeys(LEVELS, RELAXATIONS)
    # It has hardly a kernel for bf16 on a CPU.
    lacks = LACKS | {"bf16"}
    cost = 0.002
    options = {"emit": ["onnx", "onnxtxt"], "workarounds": ["true", "false"]}

    def reason_for(self, error: Exception) -> str:
        return first_line(error).split(" : ", 3)[-1]


def main() -> None:
    OnnxRuntimeWorker().serve()
