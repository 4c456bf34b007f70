"""Print pip constraints that hold each dependency at the lowest version that is declared."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["sklearn"] + extras["dask"] + extras["excel"]:
    name, lowest = requirement.split(">=")
    print(f"{name.split('[')[0]}=={lowest}")  # a constraint takes no extras
