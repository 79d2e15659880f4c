"""How ONNX Runtime runs a model at each stage. A `repro.py` holds this text too."""

import os

import numpy as np

# Its official builds would otherwise report each model to their maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort  # noqa: E402

VERSION = f"onnxruntime {ort.__version__}"
STAGES = {
    "ORT kernels": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "ORT basic optimisations": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "ORT extended optimisations": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "ORT layout optimisations": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}


def run(model: bytes, stage: str, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    options = ort.SessionOptions()
    options.graph_optimization_level = STAGES[stage]
    options.enable_mem_pattern = options.enable_mem_reuse = True
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    # The first run only records the memory pattern, and the second uses it.
    session.run(None, inputs)
    return list(session.run(None, inputs))
