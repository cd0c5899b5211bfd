"""Every example in the manual and in the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import betahat
from betahat.cli import run
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = {
    module.name: module.module_finder.find_spec(module.name).loader.get_source(module.name)
    for module in pkgutil.walk_packages(betahat.__path__, "betahat.")
}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def commands(text):
    return [shlex.split(line) for line in re.findall(r"^ *betahat (\w(?:.*\\\n)*.*)", text, re.M)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    """Blocks run in order and share their names. A `text` block is part of the last output."""
    names, output = {}, []
    names["print"] = lambda *values: output.append(" ".join(map(str, values)))
    text = page.read_text(encoding="utf-8")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "text":
            for piece in code.split("...\n"):
                assert " ".join(piece.split()) in " ".join(output[-1].split())
        elif language == "sh":
            for command in commands(code):
                assert run([word for word in command if word != "\n"]) == 0
    for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("name", [name for name, source in SOURCES.items() if ">>>" in source])
def test_docstrings(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted
    assert not failed


def test_the_examples_in_the_help():
    examples = commands("\n".join(text for name, text in SOURCES.items() if ".cli" in name))
    standalone = [words for words in examples if any(x.startswith("example:") for x in words)]
    assert standalone
    assert [words for words in standalone if run(words)] == []


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = re.findall(r"^.*-m pytest.*$", PAGES[0].read_text(encoding="utf-8"), re.M)
    assert command in (ROOT / ".ci" / "run").read_text()


def translated_calls():
    tables = (ROOT / "docs" / "translation.md").read_text(encoding="utf-8").partition("## Defaults")
    return re.findall(r"\| `([^`]+)` \|$", tables[0], re.M)


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize("call", translated_calls())
def test_a_translated_call_runs(call):
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 120))
    d = {"x": x, "z": z, "y": np.exp(x / 2) + noise / 5, "n": rng.negative_binomial(2, 0.3, 120)}
    d |= {"g": rng.choice(list("abc"), 120), "won": np.where(x > noise, "yes", "no")}
    d["note"] = [" ".join(rng.choice(["red", "green", "apple", "pear"], 3)) for _ in x]
    Path("d.csv").write_text("x;y\n1,5;2\n")
    fits = {
        "fit": betahat.lm("y ~ x + z", d),
        "logit": betahat.glm("won ~ x", d, family="binomial"),
    }
    answer = eval(call, {"bh": betahat, "d": d, "f": "d.csv", **fits})
    assert (answer is None) == call.startswith(("print", "fit.save"))
