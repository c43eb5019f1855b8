"""CPU detection and memory allocator tuning."""

import ctypes
import sys

from ..errors import UserError, handle_errors
from . import is_x86

_HAS_GLIBC = sys.platform == "linux"
# mallopt's parameters, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_MEGABYTE = 2**20


def get_cpu_count() -> int:
    """Return the CPU count under affinity and container limits, which TensorFlow ignores."""
    from loky import cpu_count

    return int(cpu_count())


def require_avx() -> None:
    """Exit with status 2 on an x86-64 CPU without AVX, where importing TensorFlow would crash."""
    if not is_x86():
        return
    # Use the CPUID instruction: under emulation, /proc/cpuinfo describes the host.
    from cpuinfo.cpuinfo import CPUID

    cpu = CPUID()
    with handle_errors():
        if "avx" not in cpu.get_flags(cpu.get_max_extension_support()):
            raise UserError(
                "this CPU has no AVX, which TensorFlow's x86-64 builds need.\nOn an Arm machine "
                "use an Arm Python, or build the image without --platform; in a virtual machine "
                "pass the host's CPU through.",
                code="unsupported_cpu",
            )


def retain_freed_memory() -> None:
    """Let glibc reuse one step's buffers for the next, instead of returning them to the kernel."""
    if _HAS_GLIBC:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * _MEGABYTE)
        mallopt(_M_TRIM_THRESHOLD, 1024 * _MEGABYTE)
        mallopt(_M_ARENA_MAX, 1)


def release_memory() -> None:
    """Return the allocator's retained memory to the kernel, once training no longer reuses it."""
    if _HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
