"""Writing an export atomically, and overwriting nothing but an earlier export."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Iterator

from ..errors import CommandError, UserError


@contextmanager
def stage_export(target: Path, force: bool) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `target` if the block succeeds.

    An existing `target` is replaced only if it is an earlier export and `force` is true.
    """
    _validate_target(target, force)
    resolved = target.resolve()  # keep the user's symlink, and replace what it points to
    resolved.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=resolved.parent) as temp_directory:
        staged = Path(temp_directory, "new")
        try:
            yield staged
        except OSError as error:
            if not str(error.filename or staged).startswith(str(staged)):
                raise  # the error concerns an input file
            cause = error.strerror or error
            raise CommandError(
                f"{target} could not be written: {cause}", code="export_write_failed", path=target
            ) from None
        _validate_target(target, force)  # again, because a conversion can take minutes
        if resolved.exists():
            resolved.rename(Path(temp_directory, "old"))
        staged.rename(resolved)


def _validate_target(target: Path, force: bool) -> None:
    if not target.exists():
        return
    # These load TensorFlow, which takes seconds.
    from .onnx.model_file import is_onnx_export
    from .pytorch.archive import is_pytorch_export
    from .savedmodel import EXPORTED_PATHS, is_savedmodel_export

    if target.is_dir() and is_savedmodel_export(target):
        for path in sorted(target.rglob("*")):
            if path.relative_to(target) not in EXPORTED_PATHS or path.is_symlink():
                raise UserError(
                    f"{path} is not part of an export. Move it, or pass another path to --to.",
                    code="extra_file_in_export",
                    path=path,
                    option="--to",
                )
    elif not (target.is_file() and (is_onnx_export(target) or is_pytorch_export(target))):
        raise UserError(
            f"{target} exists, and is not an earlier export. Pass another path to --to.",
            code="not_an_export",
            path=target,
            option="--to",
        )
    if not force:
        raise UserError(
            f"{target} exists. Pass another path to --to, or add --force to replace it.",
            code="export_exists",
            path=target,
            option="--force",
        )
