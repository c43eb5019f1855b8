"""The library behind the tutorials and the birnn command."""

import io
import sys

# A script started with the wrong Python exits here, before a third-party import can fail. The
# launcher has no .py suffix and is exempt: any Python may start it.
if sys.argv[0].endswith(".py"):
    from .runtime import require_runtime

    require_runtime()

if isinstance(sys.stdout, io.TextIOWrapper):  # the locale's encoding may not cover a user's labels
    sys.stdout.reconfigure(errors="backslashreplace")
