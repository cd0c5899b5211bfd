"""What an editor offers, although every name is imported lazily."""

import pytest

import betahat as bh

jedi = pytest.importorskip("jedi")


def offered(code):
    script = jedi.Script(f"import betahat as bh\n{code}", environment=jedi.InterpreterEnvironment())
    return {completion.name for completion in script.complete()}


def test_every_public_name_is_offered():
    assert set(bh.__all__) <= offered("bh.")
    assert set(bh.text.__all__) <= offered("bh.text.")
    assert "weights=" in offered("bh.lm(f, d, ")


@pytest.mark.parametrize("function", ["lm", "glm", "gam", "kmeans", "bagging"])
def test_the_members_of_a_result_are_offered(function):
    assert {"tidy", "predict", "report"} <= offered(f"bh.{function}(a, b).")
