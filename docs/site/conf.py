"""Settings for Sphinx. Its source is the whole checkout, so the same links work in the site."""

import gpuhal

project = "gpuhal"
release = gpuhal.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"

root_doc = "docs/site/index"
include_patterns = ["README.md", "docs/**", "ci/README.md", "ci/simulator/README.md"]
myst_heading_anchors = 3

default_role = "code"  # docstrings put code between single backticks
autodoc_default_options = {"members": True}
autodoc_typehints = "none"
autodoc_inherit_docstrings = False


def _skip_numpys_own(app, what, name, value, skip, options):
    """`gpuhal.numpy` passes on NumPy's types and constants, which NumPy's manual describes."""
    home = getattr(value, "__module__", None) or type(value).__module__
    return True if home.startswith("numpy") else None


def setup(app):
    app.connect("autodoc-skip-member", _skip_numpys_own)
