"""Quoting the commands that birnn prints for the user to paste."""

import subprocess

from common.system.shells import format_birnn_command, quote_windows_command

import pytest


def test_format_birnn_command_round_trips_through_shell(tmp_path):
    script = tmp_path / "it's (mine).py"
    script.write_text("import sys; print(ascii(sys.argv[1:]))")
    arguments = ["runs/我的 a", "a,b;c", "C:\\two words\\"]
    stdout = subprocess.check_output(
        format_birnn_command("run", script, *arguments), shell=True, text=True
    )
    assert stdout.strip() == ascii(arguments)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        pytest.param(
            [r"C:\小明\python.exe", "a b"], r'C:\小明\python.exe "a b"', id="quoted-argument"
        ),
        pytest.param(
            [r"C:\Li Na\python.exe", "birnn"],
            r'cmd /c call "C:\Li Na\python.exe" birnn',
            id="quoted-program",
        ),
        pytest.param(
            ["python", "it's $5"],
            """in cmd:         python "it's $5"\n  in PowerShell:  & 'python' 'it''s $5'""",
            id="one-line-per-shell",
        ),
    ],
)
def test_quote_windows_command_suits_cmd_and_powershell(command, expected):
    assert quote_windows_command(command) == expected
