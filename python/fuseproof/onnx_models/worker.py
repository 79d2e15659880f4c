"""What the workers that are given ONNX models share."""

import importlib
import textwrap
from typing import ClassVar

from fuseproof.functional.arrays import RefusedError
from fuseproof.functional.script import packed_text, script_text, source_of
from fuseproof.functional.worker import FunctionalWorker, arrays_of, first_line, result_of
from fuseproof.onnx_models.emit import Model
from fuseproof.onnx_models.layers import WHOLE
from fuseproof.program import Case, Json


def serialised(model: Model) -> bytes:
    try:
        import onnx.parser
    except ImportError as error:
        raise RefusedError(f"writing a model takes the package onnx ({error})") from error
    return bytes(onnx.parser.parse_model(model.text).SerializeToString())


class OnnxWorker(FunctionalWorker):
    whole = WHOLE
    # This module defines VERSION, STAGES and `run`, and a `repro.py` holds its text.
    runner: ClassVar[str]

    def model_of(self, case: Case) -> Model:
        return Model(case)

    def load(self) -> str:
        import onnx.parser  # noqa: F401

        self._runner = importlib.import_module(self.runner)
        return str(self._runner.VERSION)

    def reason_for(self, error: Exception) -> str:
        """A campaign counts refusals by the words before the first colon."""
        return first_line(error)

    def run_case(self, case: Case, stage: str) -> Json:
        model, inputs = self.model_of(case), arrays_of(case)
        data = serialised(model)
        try:
            outputs = self._runner.run(data, stage, {x.text: inputs[i] for i, x in model.inputs.items()})
        except Exception as error:
            raise RefusedError(self.reason_for(error)) from error
        return result_of(inputs, outputs)

    def script_for(self, case: Case, request: Json) -> str:
        if emitted := case.options.get("emit"):
            return Model(case).text if emitted == "onnxtxt" else serialised(Model(case)).hex()
        model = self.model_of(case)
        shown = "# MODEL is this text, as onnx.parser.parse_model reads it:\n" + textwrap.indent(model.text, "#   ")
        feeds = ", ".join(f"{x.text!r}: INPUTS[{i}]" for i, x in model.inputs.items())
        package, _, module = self.runner.rpartition(".")
        parts = [
            source_of(package, f"{module}.py"),
            f"{shown}MODEL = {packed_text(serialised(model))}",
            f"def outputs(stage):\n    return run(MODEL, stage, {{{feeds}}})",
        ]
        return script_text(case, request, self.description, parts)
