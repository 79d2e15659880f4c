"""The Python half of `fuseproof watch`. The binary has parsed the options, and passes their values in order."""

import os
import runpy
import sys
import traceback
from pathlib import Path

from fuseproof.watching.start import start_watching
from fuseproof.watching.summary import Settings

EXIT_STATUSES = {"pass": 0, "fail": 1, "unknown": 3}


def _run(script: str, is_module: bool) -> int:
    """Runs the program as `python` would, and returns its exit status."""
    try:
        if is_module:
            sys.path.insert(0, os.getcwd())
            runpy.run_module(script, run_name="__main__", alter_sys=True)
        else:
            sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
            runpy.run_path(script, run_name="__main__")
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
    _, package_folder, calls, out_name, folder_name, kind, *sys.argv = sys.argv
    # The package is loaded, and the rest of its folder must not hide the program's modules.
    sys.path.remove(package_folder)
    # The program may change its folder.
    out, repro_folder = (Path(name).absolute() if name else None for name in (out_name, folder_name))
    summary = start_watching(Settings(int(calls), repro_folder))
    process = os.getpid()
    status = _run(sys.argv[0], kind == "module")
    if os.getpid() != process:
        sys.exit(status)
    ending = f"\nthe program ended with the status {status}" * (status != 0)
    print(f"\nfuseproof watch\n{summary}{ending}", file=sys.__stderr__, flush=True)
    if out:
        out.write_text(summary.to_json(), encoding="utf-8")
    # The program's own 1 must not look like a finding.
    sys.exit(EXIT_STATUSES["unknown" if status and summary.verdict == "pass" else summary.verdict])
