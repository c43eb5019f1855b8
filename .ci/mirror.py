"""Make a conda channel in a directory, of the packages in `micromamba create --dry-run --json`."""

import json
import sys
from pathlib import Path
from urllib.request import urlretrieve

packages = json.load(sys.stdin)["actions"]["LINK"]
for subdir in {"noarch", *(package["subdir"] for package in packages)}:
    directory = Path(sys.argv[1], subdir)
    directory.mkdir(parents=True, exist_ok=True)
    index: dict = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
    for package in packages:
        if package["subdir"] == subdir:
            name = package["fn"]
            urlretrieve(package["url"], directory / name)
            entry = {key: value for key, value in package.items() if key not in ("url", "channel")}
            index["packages.conda" if name.endswith(".conda") else "packages"][name] = entry
    (directory / "repodata.json").write_text(json.dumps(index))
