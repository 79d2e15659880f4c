"""How OpenVINO runs a model. A `repro.py` holds this text too."""

import sys

import numpy as np

# Importing OpenVINO would otherwise report to its maker. It does without this package if that seems to be missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

VERSION = f"openvino {ov.__version__.split('-')[0]}"
# Snippets is the compiler that fuses pointwise operators into one kernel.
STAGES = {"OpenVINO without Snippets": {"SNIPPETS_MODE": "DISABLE"}, "OpenVINO": {}}
CORE = ov.Core()


def run(model: bytes, stage: str, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    # On some CPUs it would otherwise compute f32 in bf16.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1} | STAGES[stage]
    compiled = CORE.compile_model(CORE.read_model(model), "CPU", settings)
    names = [(port, next(name for name in port.get_names() if name in inputs)) for port in compiled.inputs]
    results = compiled({port: inputs[name] for port, name in names})
    return [results[port] for port in compiled.outputs]
