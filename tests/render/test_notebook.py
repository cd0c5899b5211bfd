"""What a real kernel sends for results and figures."""

import base64
import io
import json
import sys

import pytest
from PIL import Image

CELLS = {
    "setup": "import betahat as bh; fit = bh.lm('body_mass_g ~ sex', bh.datasets.penguins())",
    "result": "fit",
    "models": "bh.model_table(fit, fit)",
    "assigned": "figure = fit.plot('coefficients')",
    "plot": "fit.plot('coefficients')",
    "written": "fit.plot('coefficients', path='figure.png')",
    "pyplot": "import sys; 'matplotlib.pyplot' in sys.modules",
    "inline": "%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot([1, 2]);",
    "plot beside pyplot": "fit.plot('coefficients')",
    "after": "pass",
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    pytest.importorskip("ipykernel")
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    folder = tmp_path_factory.mktemp("notebook")
    # A kernel of this very interpreter, whichever others the machine has.
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (spec := folder / "kernels" / "own").mkdir(parents=True)
    kernel = {"argv": command, "display_name": "own", "language": "python"}
    (spec / "kernel.json").write_text(json.dumps(kernel))
    cells = [nbformat.v4.new_code_cell(code) for code in CELLS.values()]
    with pytest.MonkeyPatch.context() as patch:
        for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
            patch.setenv(name, str(folder))
        patch.delenv("MPLBACKEND", raising=False)
        notebook = nbclient.execute(
            nbformat.v4.new_notebook(cells=cells), cwd=str(folder), kernel_name="own", timeout=120
        )
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}


@pytest.mark.parametrize("cell", ["result", "models"])
def test_a_result_shows_as_html_with_its_text_behind(outputs, cell):
    (output,) = outputs[cell]
    assert set(output.data) == {"text/html", "text/plain"}
    assert "<td>sexmale</td>" in output.data["text/html"]
    assert "\nsexmale " in output.data["text/plain"]


@pytest.mark.parametrize("cell", ["plot", "written", "plot beside pyplot"])
def test_a_plot_shows_once_on_its_own_white_ground(outputs, cell):
    (output,) = outputs[cell]
    picture = Image.open(io.BytesIO(base64.b64decode(output.data["image/png"]))).convert("RGBA")
    assert picture.getpixel((0, 0)) == (255, 255, 255, 255)
    assert len(picture.getcolors(1 << 24)) > 10


def test_nothing_else_shows_and_pyplot_is_not_needed(outputs):
    assert outputs["assigned"] == outputs["after"] == []
    assert outputs["pyplot"][0].data["text/plain"] == "False"
    assert len(outputs["inline"]) == 1
