"""Run the code in the manual.

As a script, it rebuilds ``figures/`` from that code. With ``--check`` it only runs the code, and
passes over the blocks that import an optional library which is not installed.
"""

import doctest
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

from matplotlib import pyplot

from mmse.cli import main
from mmse.plot import Explorer

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = r"^```(\w+)\n(.*?)^```"
FIGURE = r"!\[[^\n]*?\]\((?:\.\./)*figures/(.*?)\)"
SCREENSHOT = "explorer.png"  # the one figure that takes a browser, and not a page's code
OPTIONAL = "sklearn", "dask", "xarray"  # the manual says where it needs these


def run(page: Path) -> None:
    """Run a page's blocks in order, in the current folder, and raise if one fails or misprints."""
    shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
    names: dict = {}
    for language, code, figure in re.findall(
        f"{BLOCK}|{FIGURE}", page.read_text("utf-8"), re.M | re.S
    ):
        if figure and pyplot.get_fignums() and not Path(figure).exists():
            save_current(figure)
        pyplot.close("all")
        if any(
            re.search(rf"(from|import) {name}", code) and not find_spec(name) for name in OPTIONAL
        ):
            print(f"{page.name}: a block needs an optional library, and was not run")
        elif language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            if doctest.DocTestRunner(verbose=False).run(test, clear_globs=False).failed:
                raise AssertionError(f"{page.name} shows output that its code does not give")
            names = test.globs
        elif language == "sh":  # .ci/run does the installing
            for arguments in re.findall(r"(?:^|bin/)mmse (.*)", code, re.M):
                if main(shlex.split(arguments)):
                    raise AssertionError(f"mmse {arguments} failed")


def save_current(name: str) -> None:
    """Save the figure that the last block drew. A small one is enlarged, type and all."""
    figure = pyplot.gcf()
    figure.savefig(name, dpi=max(100, 750 / figure.get_figwidth()))


def photograph_explorer(path: Path) -> None:
    """Save a picture of the explorer as Chromium shows it, with the errors as squares."""
    sys.path.append(str(ROOT / "tests"))
    from browser import launch_chromium, settle

    with tempfile.TemporaryDirectory() as folder, launch_chromium() as browser:
        file = Path(folder, "explorer.html")
        Explorer().save(file)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(file.as_uri())
        page.click("#squares")
        settle(page)
        page.screenshot(path=path)


def figures(page: Path) -> list[str]:
    """Return the names of the figures that a page's code draws."""
    return [name for name in re.findall(FIGURE, page.read_text("utf-8")) if name != SCREENSHOT]


def rebuild_figures() -> None:
    """Run every page in the current folder, and replace ``figures/`` by what they draw."""
    Path("figures").mkdir()
    for page in PAGES:
        run(page)
        for name in figures(page):
            shutil.move(name, Path("figures", name))
    photograph_explorer(Path("figures", SCREENSHOT))
    shutil.rmtree(ROOT / "figures", ignore_errors=True)
    shutil.copytree("figures", ROOT / "figures")


if __name__ == "__main__":
    pyplot.switch_backend("agg")
    if sys.argv[1:] == ["--check"]:
        for page in PAGES:
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                run(page)
    else:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            rebuild_figures()
