"""What `birnn export` does when its target exists."""

import errno
import shutil
from pathlib import Path

from common.system import ROOT

import numpy as np
import pytest
from export_helpers import assert_export_fails, requires_tf1, run_export
from external_models import ARCHITECTURES, save_checkpoint

RUN = ROOT / "tests" / "fixtures" / "format-1" / "run"  # of tutorial 07: it has no torch export


def snapshot_files(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    directory = tmp_path_factory.mktemp("checkpoint")
    save_checkpoint(ARCHITECTURES["basic"], directory)
    return directory


@pytest.mark.parametrize(
    "format", ["savedmodel", pytest.param("onnx", marks=requires_tf1), "torch"]
)
def test_export_replaces_earlier_export_only_with_force(format, checkpoint, tmp_path):
    target = tmp_path / "new directory" / "模型 [1]"
    run_export(checkpoint if format == "torch" else RUN, target, format=format)
    snapshot = snapshot_files(tmp_path)
    assert_export_fails("export_exists", checkpoint, target, path=target, option="--force")
    assert_export_fails("unsupported_task", RUN, target, "--force")
    assert snapshot_files(tmp_path) == snapshot

    run_export(RUN, target, "--force", format="savedmodel")
    assert (target / "saved_model.pb").is_file()
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("name", ["table.csv", "empty", "arrays.npz", "run", "other model", "."])
def test_force_rejects_target_that_is_not_an_export(name, tmp_path):
    (tmp_path / "table.csv").write_text("birnn,outputs\n1,2\n")
    (tmp_path / "empty").touch()
    np.savez(tmp_path / "arrays.npz", birnn=np.zeros(3))
    run = shutil.copytree(RUN, tmp_path / "run")
    (tmp_path / "other model").mkdir()
    (tmp_path / "other model" / "saved_model.pb").touch()
    snapshot, target = snapshot_files(tmp_path), tmp_path / name
    assert_export_fails("not_an_export", run, target, "--force", format="savedmodel", path=target)
    assert snapshot_files(tmp_path) == snapshot


@pytest.mark.parametrize("name", ["notes.txt", "assets.extra/notes.txt", "variables/run"])
def test_force_rejects_export_with_extra_files(name, tmp_path):
    target, source = tmp_path / "model", RUN
    run_export(RUN, target, format="savedmodel")
    if name.endswith("run"):
        source = shutil.copytree(RUN, target / name)
    else:
        (target / name).write_text("notes")
    snapshot = snapshot_files(tmp_path)
    assert_export_fails(
        "extra_file_in_export", source, target, "--force", format="savedmodel", path=target / name
    )
    assert snapshot_files(tmp_path) == snapshot


def test_export_keeps_earlier_export_if_disk_is_full(tmp_path, monkeypatch):
    def raise_disk_full(path, _text):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    target = tmp_path / "model"
    run_export(RUN, target, format="savedmodel")
    snapshot = snapshot_files(tmp_path)
    monkeypatch.setattr(Path, "write_text", raise_disk_full)
    message = assert_export_fails(
        "export_write_failed", RUN, target, "--force", format="savedmodel", status=1, path=target
    )
    assert "No space left on device" in message
    assert snapshot_files(tmp_path) == snapshot
