"""The manual as a site. The README is its front page, and the README's table orders its pages."""

import inspect
import re
import shutil
from importlib import import_module
from pathlib import Path

import betahat
from betahat.results.presented import Presented

ROOT = Path(__file__).parents[1]

project = "betahat"
release = betahat.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "src/betahat/datasets/CREDITS.md"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "signature"
python_maximum_signature_line_length = 100


def _directive(kind, name, *options):
    return "\n".join(["```{eval-rst}", f".. auto{kind}:: {name}", *options, "```"])


def _kinds(cls):
    for own in cls.__subclasses__():
        yield own
        yield from _kinds(own)


def _reference():
    for name in "betahat", "betahat.text", "betahat.metrics", "betahat.datasets", "betahat.sklearn":
        module = import_module(name)
        yield f"## {name}"
        for public in module.__all__:
            member = getattr(module, public)
            if inspect.isfunction(member) or inspect.isclass(member):
                kind = "function" if inspect.isfunction(member) else "class"
                yield _directive(kind, f"{name}.{public}")
    yield "## Results"
    for cls in Presented, *sorted(set(_kinds(Presented)), key=lambda cls: cls.__name__):
        name = f"{cls.__module__}.{cls.__name__}()"
        yield _directive("class", name, "   :members:", "   :show-inheritance:")


def _complete(app, page, source):
    """Add what only the site has: the navigation, and the reference from the docstrings."""
    if page == root_doc:
        _, _, manual = source[0].partition("## Manual")
        pages = dict.fromkeys(re.findall(r"\]\(([\w/-]+)\.md\)", manual))
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", *pages, "```"])
    elif page == "docs/reference":
        source[0] += "\n\n".join(["", *_reference()])


def _add_index(app, error):
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("build-finished", _add_index)
    app.connect("source-read", _complete)
