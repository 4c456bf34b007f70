"""Sphinx settings. Build the site with ``sphinx-build docs site``."""

import sys
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert

sys.path.insert(0, str(Path(__file__).parent))
import notebooks

from mmse.plot import Explorer

project = html_title = "mmse"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_update_mathjax = False
myst_heading_anchors = 3
html_theme = "furo"
html_math_renderer = "mathml"  # which browsers draw themselves, with no script from a network
html_static_path = ["static"]
html_css_files = ["formulas.css"]
html_show_copyright = False
default_role = "literal"
napoleon_use_ivar = True
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "exclude-members": "set_fit_request,set_partial_fit_request,set_score_request",
    "inherited-members": "BaseEstimator,tuple,Exception,BaseException,_MetadataRequester",
}
suppress_warnings = ["ref.python"]  # words in shapes, such as taps, are not references


def escape_bars(app, what, name, obj, options, lines):
    """Keep |e| in a docstring from being read as a substitution."""
    lines[:] = [
        line if line.lstrip().startswith(">>>") else line.replace("|", r"\|") for line in lines
    ]


def link_notebook(app, page, source):
    """Put a link to its notebook under a lesson's title."""
    if page.startswith("course/"):
        link = f'<a href="{Path(page).name}.ipynb" download>This lesson as a Jupyter notebook</a>'
        source[0] = source[0].replace("\n", f"\n\n{link}\n", 1)


def write_formula(translator, node):
    """Write a formula as MathML, in its line or on a line of its own."""
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    mathml = convert(node.astext(), display=display)
    # Browsers space and stretch bars as operators, but ours enclose a modulus or a norm.
    mathml = mathml.replace(">&#x0007C;</mo>", ' lspace="0" rspace="0">|</mo>')
    mathml = mathml.replace("<mo>&#x02016;</mo>", '<mo stretchy="false">‖</mo>')
    translator.body.append(mathml)
    raise nodes.SkipNode


def add_explorer(app, error):
    """Put the explorer's page in the site, where explorer.md frames it."""
    if error is None:
        Explorer().save(app.outdir / "bowl.html")


def setup(app):
    """Register the hooks."""
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
    app.connect("build-finished", add_explorer)
    app.connect("source-read", link_notebook)
    app.connect("builder-inited", lambda app: notebooks.write(Path(app.outdir, "course")))
    app.connect("autodoc-process-docstring", escape_bars)
