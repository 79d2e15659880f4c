"""The worker of `--target torch`."""

import sys

from fuseproof.emit.script import Script
from fuseproof.operator_table import OPERATORS
from fuseproof.program import Case, Json, read_case
from fuseproof.serving import FEATURES, PROTOCOL, serve
from fuseproof.target import SETTINGS, Target, UsageError, read_target


class Worker:
    def __init__(self) -> None:
        self._target = Target()
        self._name = "torch"
        self._only_proves = False
        self._description: str | None = None
        self._has_screen = False

    def hello(self, request: Json) -> Json:
        if request["protocol"] != PROTOCOL:
            return {"protocol": PROTOCOL}
        try:
            self._name, self._only_proves = request["target"], request.get("only_proves", False)
            self._target = read_target(self._name, request["options"])
            if request["will_run"] and (problem := self._start()):
                return {"unavailable": problem}
        except UsageError as error:
            return {"bad_usage": str(error)}
        return {
            "protocol": PROTOCOL,
            "description": self._description or "torch",
            "baseline": True,
            "stages": [{"name": stage.name, "relaxations": stage.relaxations} for stage in self._target.stages()],
            "script": "repro.py",
            "operators": [spelling for info in OPERATORS.values() for spelling in info.spellings],
            "features": FEATURES,
            "settings": SETTINGS if self._target.is_inductor_on_cpu else {},
            "cost": self._target.seconds_for_a_case,
        } | self._screen()

    def _screen(self) -> Json:
        if not self._has_screen:
            return {}
        stage = self._target.screen()
        return {"screen": {"name": stage.name, "relaxations": stage.relaxations, "real_every": self._target.real_every}}

    def _start(self) -> str | None:
        try:
            from fuseproof import running
        except (ImportError, OSError) as error:
            return (
                f"{sys.executable} cannot import PyTorch ({error}). Install it there with `pip install torch`, "
                "or set FUSEPROOF_PYTHON to a Python that has it"
            )
        try:
            if self._only_proves:
                self._target.prepare_for_proof()
            self._description = running.start(self._target)
            self._has_screen = running.can_screen(self._target)
        except running.UnavailableError as error:
            return str(error)
        return None

    def _target_of(self, case: Case) -> Target:
        target = read_target(self._name, case.options)
        if self._only_proves:
            target.prepare_for_proof()
        return target

    def run(self, request: Json) -> Json:
        """Only cases with the same settings can share a compilation."""
        from fuseproof import running

        cases = [read_case(case) for case in request["cases"]]
        results: dict[int, Json] = {}
        for first, case in enumerate(cases):
            if first in results:
                continue
            places = [i for i, other in enumerate(cases) if other.options == case.options]
            target = self._target_of(case)
            stage = next(stage for stage in [*target.stages(), target.screen()] if stage.name == request["stage"])
            results.update(zip(places, running.run(stage, [cases[i] for i in places], target), strict=True))

        firsts: dict[str, int] = {}
        for i in range(len(cases)):
            if "capture" in results[i] and (first := firsts.setdefault(results[i]["capture"], i)) != i:
                results[i]["capture"] = first
        return {"id": request["id"], "results": [results[i] for i in range(len(cases))]}

    def script(self, request: Json) -> Json:
        case = read_case(request["case"])
        script = Script(case, self._target_of(case))
        return {"id": request["id"], "text": script.text(request["bounds"], request["expected"], self._description)}


def main() -> None:
    worker = Worker()
    serve({"hello": worker.hello, "run": worker.run, "script": worker.script})


if __name__ == "__main__":
    main()
