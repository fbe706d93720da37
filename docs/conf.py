"""Sphinx settings. The build needs no network, and writes only to docs/generated and build."""

import re

from numpydoc.xref import DEFAULT_LINKS
from sphinx_gallery.sorting import ExplicitOrder

import sklearn_hdmr
from sklearn_hdmr import datasets, inspection, kernels

project = "sklearn-hdmr"
release = sklearn_hdmr.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["templates"]
exclude_patterns = ["templates"]

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["manual.css"]
# Docstrings quote string values, which readers copy.
smartquotes = False
myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]

default_role = "literal"
autodoc_typehints = "none"
numpydoc_show_class_members = False
# Link our own classes where they are types. numpydoc's default links lead to other manuals.
numpydoc_xref_param_type = True
numpydoc_xref_ignore = "all"
numpydoc_xref_aliases = {word: word for word in DEFAULT_LINKS} | {
    name: f"{module.__name__}.{name}"
    for module in (sklearn_hdmr, datasets, inspection, kernels)
    for name in module.__all__
    if isinstance(getattr(module, name), type)
}
# Methods to leave out. Some of scikit-learn's docstrings link into its own manual.
from_python = ["__init__", "count", "index"]
from_sklearn = ["get_metadata_routing", "get_params", "score", "set_output", "set_params"]
autosummary_context = {
    "hidden": from_python + from_sklearn,
    "of_dicts": dir(dict),
    "leading": ["fit", "predict", "transform", "from_estimator"],
    # Shown for the base classes of the kernels, and not again for each family.
    "of_kernels": ["check", "evaluate", "families", "grand_mean", "mean", "zero_mean"],
}

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "generated/gallery",
    "filename_pattern": r"\.py$",
    "within_subsection_order": ExplicitOrder(
        [
            "quickstart.py",
            "overview.py",
            # HDMRKernelSVR
            "diabetes.py",
            "system_failure.py",
            "inferred_inputs.py",
            "shap_plots.py",
            "automl_flaml.py",
            # HierarchicalSVR
            "gap_filling.py",
            "co2.py",
            "electricity.py",
            "*",
            # The experiments of Mohr et al.
            "flow_field.py",
            "multiscale_paper.py",
            "critical_scale.py",
        ]
    ),
    # Show what a script prints and draws, and not the value of a cell's last line.
    "capture_repr": (),
    "remove_config_comments": True,
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
}


def link_to_gallery(app, page, source):
    """Send links to example scripts, which a git host follows as they are, to their pages."""
    source[0] = re.sub(r"\]\(\.\./examples/(\w+)\.py\)", r"](generated/gallery/\1.rst)", source[0])


def escape_formulas(app, kind, name, member, options, lines):
    """Keep reST from taking a modulus for a substitution, or `n_layers_` in a shape for a link."""
    for i, line in enumerate(lines):
        start, marker, shape = line.partition(" of shape ")
        line = start + marker + re.sub(r"_\b", r"\\_", shape)
        lines[i] = line if "``" in line or ">>>" in line else line.replace("|", r"\|")


def setup(app):
    """Register the hooks above."""
    app.connect("source-read", link_to_gallery)
    app.connect("autodoc-process-docstring", escape_formulas, priority=0)
