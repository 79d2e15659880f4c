"""The worker of `--target openvino`."""

from fuseproof.onnx_models.emit import LACKS
from fuseproof.onnx_models.worker import OnnxWorker

RELAXATIONS = [
    *("unsigned-zeros", "dropped-casts", "loose-functions", "shifted-moments", "fused-biases", "polynomials"),
    *("absolute-errors", "reciprocal-division", "regrouping", "flushed-subnormals", "reciprocals"),
    *("unspecified-nans", "unspecified-overflow", "narrow-integers"),
]


class OpenVinoWorker(OnnxWorker):
    name = "openvino"
    runner = "fuseproof.onnx_models.openvino_runner"
    stages = dict.fromkeys(["OpenVINO without Snippets", "OpenVINO"], RELAXATIONS)
    # Its CPU plugin is documented to compute f64 in f32.
    lacks = LACKS | {"f64", "bf16"}
    cost = 0.03

    def reason_for(self, error: Exception) -> str:
        return [line for line in str(error).splitlines() if line.strip()][-1][:400]


def main() -> None:
    OpenVinoWorker().serve()
