import inspect
import re
from pathlib import Path

import jupytext
import notebooks
import pages
import pytest
from matplotlib import pyplot

import mmse
from mmse.cli._parser import make_parser


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_makes_its_figures(page):
    pages.run(page)
    assert all(Path(name).exists() for name in pages.figures(page))
    for link in re.findall(r"\]\(([^:)#]+)[)#]", page.read_text("utf-8")):
        assert (page.parent / link).exists()


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
def test_each_lesson_is_a_notebook_that_runs_and_hides_its_answers():
    notebooks.write(Path("course"))
    for lesson in notebooks.LESSONS:
        cells, names = jupytext.read(f"course/{lesson.stem}.ipynb").cells, {}
        for cell in cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
        assert len(pyplot.get_fignums()) == len(pages.figures(lesson))
        pyplot.close("all")
        text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        answers = re.findall("<details>.*?</details>", text, re.S)
        assert len(answers) in (2, 3) and all(">>>" in answer for answer in answers)
        assert all(Path("course", link).exists() for link in re.findall(r"\]\((\S+)\)", text))


def test_the_figures_folder_holds_what_is_shown():
    files = list((pages.ROOT / "figures").iterdir())
    drawn = {name for page in pages.PAGES for name in pages.figures(page)}
    assert {file.name for file in files} == drawn | {pages.SCREENSHOT}
    assert sum(file.stat().st_size for file in files) < 3e6


def test_every_public_name_has_an_example_and_is_in_the_reference():
    reference = (pages.ROOT / "docs/api.md").read_text("utf-8")
    for module in [mmse, *(getattr(mmse, name) for name in mmse._MODULES)]:
        for name in module.__all__:
            assert ">>>" in inspect.getdoc(getattr(module, name)), name
            assert f"`{name}`" in reference


def test_every_option_is_in_the_manual():
    manual = (pages.ROOT / "docs/command-line.md").read_text("utf-8")
    for command in make_parser()._subparsers._group_actions[0].choices.values():
        assert all(option in manual for option in re.findall(r"--[\w-]+", command.format_usage()))
