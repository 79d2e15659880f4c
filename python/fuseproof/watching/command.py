"""The Python half of `fuseproof watch`. The binary has parsed the options, and passes their values in order."""

import builtins
import os
import runpy
import sys
import threading
import traceback
import types
from pathlib import Path

from fuseproof.watching.start import start_watching
from fuseproof.watching.summary import Settings

EXIT_STATUSES = {"pass": 0, "fail": 1, "unknown": 3}


def _run(script: str, is_module: bool) -> int:
    """Runs the program as `python` would, and returns its exit status."""
    # The module outlives the run, since exit handlers and threads may still pickle its classes.
    main_module = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main_module)["__builtins__"] = builtins
    try:
        if is_module:
            sys.path.insert(0, os.getcwd())
            runpy._run_module_as_main(script)  # type: ignore[attr-defined]
        else:
            sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
            main_module.__file__ = os.path.abspath(script)
            exec(compile(Path(script).read_bytes(), main_module.__file__, "exec"), vars(main_module))
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException as error:
        frames = error.__traceback__
        while frames and (frames.tb_frame.f_code.co_filename == __file__ or frames.tb_frame.f_globals is vars(runpy)):
            frames = frames.tb_next
        traceback.print_exception(error.with_traceback(frames))
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


def main() -> None:
    _, package_folder, calls, out_name, folder_name, work, kind, *sys.argv = sys.argv
    # The package is loaded, and the rest of its folder must not hide the program's modules.
    sys.path.remove(package_folder)
    # The program may change its folder.
    out, repro_folder = (Path(name).absolute() if name else None for name in (out_name, folder_name))
    summary = start_watching(Settings(int(calls), repro_folder, work == "prove"))
    process = os.getpid()
    status = _run(sys.argv[0], kind == "module")
    if os.getpid() != process:
        sys.exit(status)
    # Python would wait for the program's threads only after this function, and their calls would be missed.
    threading._shutdown()  # type: ignore[attr-defined]
    ending = f"\nthe program ended with the status {status}" * (status != 0)
    print(f"\nfuseproof watch\n{summary}{ending}", file=sys.__stderr__, flush=True)
    if out:
        out.write_text(summary.to_json(), encoding="utf-8")
    # The program's own 1 must not look like a finding.
    sys.exit(EXIT_STATUSES["unknown" if status and summary.verdict == "pass" else summary.verdict])
