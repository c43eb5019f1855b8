"""Make the installed onnxruntime load on glibc 2.41 and later. It needs only the standard library.

Usage: clear_executable_stack.py

The library of onnxruntime 1.10 requests an executable stack, which it does not use, and dlopen now
refuses that request.
"""

import os
import shutil
import struct
from importlib.util import find_spec
from pathlib import Path

_ELF64_LITTLE_ENDIAN_MAGIC = b"\x7fELF\x02\x01"
_PROGRAM_HEADER_TABLE = struct.Struct("<32xQ14xHH")  # e_phoff, e_phentsize, e_phnum
_PROGRAM_HEADER = struct.Struct("<II")  # p_type, p_flags
_PT_GNU_STACK = 0x6474E551
_PF_X = 1


def clear_executable_stack(library: Path) -> bool:
    """Clear PF_X in the PT_GNU_STACK header of `library`, and return whether it was set."""
    content = bytearray(library.read_bytes())
    if not content.startswith(_ELF64_LITTLE_ENDIAN_MAGIC):
        return False
    table_offset, header_size, header_count = _PROGRAM_HEADER_TABLE.unpack_from(content)
    for offset in range(table_offset, table_offset + header_count * header_size, header_size):
        segment_type, flags = _PROGRAM_HEADER.unpack_from(content, offset)
        if segment_type == _PT_GNU_STACK and flags & _PF_X:
            _PROGRAM_HEADER.pack_into(content, offset, segment_type, flags & ~_PF_X)
            # Replace the file: it may be in use, or a hard link into an installer's cache.
            partial_path = library.with_suffix(".partial")
            partial_path.write_bytes(content)
            shutil.copymode(library, partial_path)
            os.replace(partial_path, library)
            return True
    return False


def main() -> None:
    spec = find_spec("onnxruntime")
    libraries = Path(spec.origin).parent.rglob("*.so") if spec and spec.origin else []
    for library in sorted(libraries):
        try:
            if clear_executable_stack(library):
                print(f"Cleared the executable stack flag of {library}")
        except OSError as error:
            raise SystemExit(f"ERROR: cannot rewrite {library}: {error}") from None


if __name__ == "__main__":
    main()
