"""Sphinx settings. Build the site with ``sphinx-build docs site``."""

project = html_title = "mmse"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
html_theme = "furo"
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


def setup(app):
    """Register the hook."""
    app.connect("autodoc-process-docstring", escape_bars)
