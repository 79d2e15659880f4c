"""The worker of `--target openvino`."""

from fuseproof.functional.arrays import Array
from fuseproof.onnx_models.emit import LACKS, Model
from fuseproof.onnx_models.worker import OnnxWorker
from fuseproof.program import Case

RELAXATIONS = [
    *("unsigned-zeros", "dropped-casts", "loose-functions", "reciprocals", "absolute-errors", "regrouping"),
    *(
        "flushed-subnormals",
        "unspecified-nans",
        "unspecified-overflow",
        "narrow-integers",
        "reciprocal-division",
        "vector-forms",
    ),
]


class Wrapping(Model):
    """OpenVINO saturates in 8 bits, as ONNX lets it. The wrap is spelled out, so that such results are compared."""

    def apply(self, op: str, *operands: Array) -> Array:
        dtype = operands[0].dtype
        if dtype not in ("u8", "i8") or op not in ("add", "sub", "mul", "div", "neg", "abs"):
            return super().apply(op, *operands)
        least = self.number(0 if dtype == "u8" else -128, "i32")
        wide = self.apply(op, *(self.cast(x, "i32") for x in operands))
        low_byte = self.apply("bitwise_and", self.apply("sub", wide, least), self.number(255, "i32"))
        return self.cast(self.apply("add", low_byte, least), dtype)


class OpenVinoWorker(OnnxWorker):
    name = "openvino"
    runner = "fuseproof.onnx_models.openvino_runner"
    stages = dict.fromkeys(["OpenVINO without Snippets", "OpenVINO"], RELAXATIONS)
    # Its CPU plugin is documented to compute f64 in f32.
    lacks = LACKS | {"f64", "bf16"}
    cost = 0.03

    def model_of(self, case: Case) -> Model:
        return Wrapping(case)

    def reason_for(self, error: Exception) -> str:
        return [line for line in str(error).splitlines() if line.strip()][-1].removeprefix("-- ")[:400]


def main() -> None:
    OpenVinoWorker().serve()
