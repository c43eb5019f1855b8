"""Install Python from a conda channel. It runs in a temporary environment that has py-rattler.

Usage: fetch_python.py VERSION CHANNEL PREFIX
"""

import asyncio
import os
import sys

from rattler import Client, Gateway, Platform, SourceConfig, VirtualPackage, install, solve


async def install_python(version: str, channel: str, prefix: str) -> None:
    """Install CPython `version` and pip from `channel` into the directory `prefix`."""
    specs = [f"python {version}.* *_cpython", "pip"]
    # On Windows, this script may be running on a 32-bit Python.
    platform = Platform("win-64") if os.name == "nt" else Platform.current()
    # Some mirrors answer 403 without the User-Agent that only an explicit Client sends, and some
    # answer 403 instead of 404 for the sharded index that they lack.
    client = Client()
    gateway = Gateway(default_config=SourceConfig(sharded_enabled=False), client=client)
    records = await solve(
        [channel],
        specs,
        gateway=gateway,
        platforms=[platform, "noarch"],
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, platform=platform, client=client, show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install_python(*sys.argv[1:]))
    except Exception as error:
        print("ERROR:", *str(error).split(), flush=True)  # on one line, as pip's errors are
        status = 1
    os._exit(status)  # rattler's threads can crash during interpreter shutdown
