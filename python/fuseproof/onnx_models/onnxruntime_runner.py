"""How ONNX Runtime runs a model at each stage. A `repro.py` holds this text too."""

import numpy as np
import onnxruntime as ort

VERSION = f"onnxruntime {ort.__version__}"
STAGES = {
    "no optimisation": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic optimisations": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended optimisations": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all optimisations": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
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
