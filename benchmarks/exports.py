"""Compare `birnn export --format onnx` with `python -m tf2onnx.convert`, on the same checkpoints.

birnn's figures include its parity check. tf2onnx does not check its result.
"""

import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from common.system import ROOT

from processes import BENCHMARKS_DIRECTORY, print_header, print_row, time_process

MODELS = {"embedding": "a 300 MB embedding", "unrolled": "300 unrolled steps"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # in user mode
    peak_megabytes: float  # of the largest process


def measure_python(*arguments: object) -> Cost:
    start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    timing = time_process(sys.executable, *arguments)
    cpu_seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start
    return Cost(timing.seconds, cpu_seconds, timing.peak_megabytes)


def compare_converters(label: str, directory: Path) -> None:
    weight_megabytes = sum(path.stat().st_size for path in directory.glob("*.data-*")) / 2**20
    birnn = measure_python(
        *(ROOT / "birnn", "export", directory, "--format", "onnx"),
        *("--outputs", "y", "--to", directory / "birnn.onnx"),
    )
    tf2onnx = measure_python(
        *("-m", "tf2onnx.convert", "--checkpoint", directory / "model.meta", "--opset", 15),
        *("--inputs", "x:0", "--outputs", "y:0", "--output", directory / "tf2onnx.onnx"),
    )
    for converter, cost in (("birnn", birnn), ("tf2onnx", tf2onnx)):
        print_row(
            label,
            converter,
            f"{cost.seconds:.0f} s",
            f"{tf2onnx.seconds / cost.seconds:.1f}×",
            f"{cost.cpu_seconds:.0f} s",
            f"{tf2onnx.cpu_seconds / cost.cpu_seconds:.1f}×",
            f"{cost.peak_megabytes:,.0f} MiB",
            f"{cost.peak_megabytes / weight_megabytes:,.1f}×",
        )


def main() -> None:
    with TemporaryDirectory() as directory:
        time_process(sys.executable, BENCHMARKS_DIRECTORY / "export_models.py", directory)
        print_header(
            *("model", "converter", "time", "speed-up", "CPU time", "CPU speed-up"),
            *("peak memory", "peak memory / weights"),
        )
        for name, label in MODELS.items():
            compare_converters(label, Path(directory, name))


if __name__ == "__main__":
    main()
