"""The worker of `--target torch`, which also holds each memory verdict to a brute force. proof_figures.py starts it.

It adds a line for each screened case to the file that PROOF_LOG names. INDUCTOR_FAULT names a fault to plant.
"""

import contextlib
import inspect
import json
import os
import subprocess
import sys
from typing import Any

from measure import FUSEPROOF, ROOT

sys.path[:0] = [str(ROOT / "python"), str(ROOT / "props/python")]


def main() -> None:
    import brute_force
    import inductor_faults

    from fuseproof import running, worker
    from fuseproof.target import read_target
    from fuseproof.verifying import capture

    hazards: set[str] = set()
    run_alone = running.run_alone

    def run_and_log(stage: Any, loaded: Any, target: Any) -> Any:  # noqa: ANN401
        hazards.clear()
        fault = inductor_faults.FAULTS.get(os.environ.get("INDUCTOR_FAULT", ""), contextlib.nullcontext)
        with fault():
            result = run_alone(stage, loaded, target)
        if "capture" in result:
            command = [FUSEPROOF, "verify", "-", "--json"]
            proof = json.loads(subprocess.run(command, input=result["capture"], capture_output=True, text=True).stdout)
            record = {
                "memory": proof["obligations"]["memory"]["verdict"],
                "hazards": sorted(hazards),
                "text": inspect.getsource(loaded.f) + proof["text"],
            }
            with open(os.environ["PROOF_LOG"], "a", encoding="utf-8") as log:
                print(json.dumps(record), file=log)
        return result

    if os.environ.get("INDUCTOR_FAULT"):
        vars(worker)["read_target"] = lambda _, options: read_target("torch:interpreted", options)
    vars(capture)["interpret"] = brute_force.executor(hazards)
    running.run_alone = run_and_log
    worker.main()


if __name__ == "__main__":
    main()
