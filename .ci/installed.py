"""What must work where betahat is installed with no extras, run from outside the checkout."""

import importlib.util
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import betahat as bh

assert Path(bh.__file__).is_relative_to(sys.prefix), bh.__file__
assert files("betahat").joinpath("py.typed").is_file()
assert all(getattr(bh, name) for name in bh.__all__)

penguins = bh.datasets.penguins()
fit = bh.tree("species ~ .", penguins)
fit.report("tree.html")
fit.save("tree.bh")
assert (bh.load("tree.bh").predict(penguins) == fit.predict(penguins)).all()

texts = ["Los gatos duermen en la casa", "Los perros ladran en la calle", "La casa es muy grande"]
assert bh.text.index(texts, language="es").search("gato").height == 1
assert bh.text.sentiment(["a wonderful film"], language="en").tidy().height == 1
if importlib.util.find_spec("simplemma") is None:
    try:
        bh.text.tokenize(texts, language="es", lemmas=True)
        sys.exit("Lemmas were not refused.")
    except bh.BetahatError as error:
        message = str(error)
    assert "pip install" in message

command = [Path(sys.executable).with_name("betahat"), "predict", "tree.bh", "example:penguins"]
subprocess.run([*command, "--output", "found.xlsx"], check=True, stdout=subprocess.DEVNULL)
assert bh.read("found.xlsx").height == penguins.height
print(f"The installed betahat works on Python {sys.version.split()[0]}.")
