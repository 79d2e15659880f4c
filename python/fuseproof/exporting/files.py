"""Puts a case and its data in their places, both or neither."""

import errno
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from fuseproof.exporting.safetensors import is_ours, write_tensors
from fuseproof.exporting.trace import Case, trace
from fuseproof.exporting.validation import require_accepted


def data_file_for(case_file: Path) -> Path:
    # A string of the language cannot hold these.
    return case_file.with_name(re.sub(r'["\r\n]', "_", case_file.stem) + ".safetensors")


def replace_both(staged_case: Path, case_file: Path, staged_data: Path, data_file: Path) -> None:
    old_data = staged_data.with_suffix(".old")
    had_data = os.path.lexists(data_file)
    if had_data:
        data_file.replace(old_data)
    try:
        staged_data.replace(data_file)
        staged_case.replace(case_file)
    except BaseException:
        if had_data:
            old_data.replace(data_file)
        else:
            data_file.unlink(missing_ok=True)
        raise


def save(case: Case, case_file: Path | None) -> None:
    """Without a file it only validates the case."""
    data_file = data_file_for(case_file) if case_file and case.data else None
    # A checkpoint of `transformers` is called model.safetensors.
    if data_file and (data_file == case_file or os.path.lexists(data_file) and not is_ours(data_file)):
        message = "the case's data would overwrite a file that is not the data of a case; give the case another name"
        raise FileExistsError(errno.EEXIST, message, str(data_file))
    # A rename is atomic only within a file system.
    with tempfile.TemporaryDirectory(prefix=".fuseproof-", dir=case_file.parent if case_file else None) as folder:
        staged = Path(folder, "case.fuse")
        staged.write_text(case.text, encoding="utf-8")
        if data_file:
            write_tensors(staged.with_name(data_file.name), case.data)
        require_accepted(staged, case.lines)
        if case_file and data_file:
            replace_both(staged, case_file, staged.with_name(data_file.name), data_file)
        elif case_file:
            staged.replace(case_file)


def export_to(
    where: str | os.PathLike[str] | None,
    function: Callable[..., object],
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> str:
    path = None if where is None else Path(where)
    # A pipe or a device such as /dev/stdout has no folder for the data, and a rename would replace it.
    is_stream = path is not None and path.exists() and not path.is_file() and not path.is_dir()
    # The binary looks for the data beside the file that a link leads to.
    case_file = None if path is None or is_stream else path.resolve()
    if case_file and not case_file.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "there is no folder for the case", str(case_file.parent))
    case = trace(function, args, kwargs, data_file_for(case_file).name if case_file else None)
    save(case, case_file)
    if path and is_stream:
        path.write_text(case.text, encoding="utf-8")
    return case.text
