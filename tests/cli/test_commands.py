import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import betahat as bh
from tests.support import assert_close, assert_columns, table

MIXED = table("mixed")


def test_lm_prints_what_python_prints(command):
    expected = bh.lm("y ~ x * a", MIXED, weights="w", robust="HC1")
    assert command("lm 'y ~ x * a' mixed.csv --weights w --robust HC1") == (0, f"{expected}\n", "")


def test_glm_as_json(command):
    _, out, _ = command(
        "glm 'event ~ x' mixed.csv --family binomial --link probit --positive 0 --json"
    )
    expected = bh.glm("event ~ x", MIXED, family="binomial", link="probit", positive=0)
    assert json.loads(out) == json.loads(expected.to_json())


def test_from_fit_to_files_to_predictions(command):
    _, printed, _ = command("lm 'y ~ x + h' mixed.csv --save m.bh --report m.html --plot m.png")
    assert "bh.lm(" in Path("m.html").read_text(encoding="utf-8")
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    assert command("show m.bh") == (0, printed, "")
    fit = bh.lm("y ~ x + h", MIXED)
    for name in ("p.csv", "p.xlsx", "p.parquet"):
        assert command(f"predict m.bh mixed.csv --interval prediction --output {name}") == (
            0,
            "",
            "",
        )
        assert bh.read(name).columns[: MIXED.width] == MIXED.columns
        assert_columns(bh.read(name), fit.predict(interval="prediction").to_dict(), 1e-14)
    Path("out.csv").write_text(command("predict m.bh mixed.csv")[1], encoding="utf-8")
    assert_close(bh.read("out.csv")["estimate"], fit.predict(), 1e-14)
    rows = json.loads(command("predict m.bh mixed.csv --json")[1])["tidy"]
    assert_close([row["estimate"] for row in rows], fit.predict(), 1e-14)


def test_predictions_name_the_event(command):
    command("glm 'b ~ x' mixed.csv --family binomial --save m.bh")
    assert "probability of b = low" in command("predict m.bh mixed.csv")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lm 'y ~ x' mixd.csv --report old.html", "mixd.csv"),
        ("lm 'y ~ x' empty.csv --report old.html", "empty"),
        ("lm 'y ~ exposur' mixed.csv --report old.html", "Did you mean 'exposure'"),
        ("lm 'y ~ log(x)' mixed.csv --save old.html", "no logarithm"),
        ("lm 'y ~ x' mixed.csv --plot old.html", "png"),
        ("lm 'y ~ x' mixed.csv --save old.html --plot figure.bmp", "png"),
        ("lm 'y ~ x' mixed.csv --save old.html --report nowhere/r.html", "does not exist"),
        ("lm 'y ~ x' mixed.csv --report mixed.csv", "already an input"),
        ("lm 'y ~ x' mixed.csv --report old.html --save old.html", "already an input or an output"),
        ("lm 'y ~ x' example:pinguins", "Did you mean 'penguins'"),
        ("lm 'y ~ x' mixed.csv --wieghts w", "--wieghts"),
        ("lm 'y ~ x'", "DATA"),
        ("predict old.html mixed.csv", "not a saved betahat model"),
        ("predict none.bh mixed.csv --output old.html", "Cannot open the model"),
    ],
)
def test_bad_input_exits_with_one_message_and_harms_nothing(command, line, message):
    Path("empty.csv").touch()
    Path("old.html").write_text("old")
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert Path("old.html").read_text() == "old"


@pytest.mark.parametrize("arguments", [["--help"], ["glm", "--help"]])
def test_help_loads_no_heavy_library(arguments):
    heavy = {"numpy", "scipy", "polars", "pandas", "matplotlib"}
    code = (
        f"import sys, betahat.cli; betahat.cli.run({arguments}); print({heavy} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "Usage: betahat" in done.stdout
    assert done.stdout.endswith("set()\n")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_long_work_shows_progress_and_stops_on_ctrl_c():
    import pty

    code = (
        "import sys, time, betahat.cli, betahat.formula.frame as frame\n"
        "frame.survey = lambda *arguments: time.sleep(60)\n"
        "sys.exit(betahat.cli.run(['lm', 'year ~ sex', 'example:penguins']))"
    )
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "TTY_INTERACTIVE": "1"}
    process = subprocess.Popen(
        [sys.executable, "-c", code],
        stderr=terminal,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    while b"Fitting the model" not in shown:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    while b"Stopped" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait() == 130
    os.close(screen)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "check 'y ~ x + a' mixed.csv --weights w",
            lambda: bh.lm("y ~ x + a", MIXED, weights="w").check(),
        ),
        (
            "anova 'y ~ a * b' mixed.csv --type 3",
            lambda: bh.anova(bh.lm("y ~ a * b", MIXED), type=3),
        ),
        (
            "anova 'b ~ 1' 'b ~ y' mixed.csv --family binomial",
            lambda: bh.anova(*(bh.glm(f"b ~ {x}", MIXED, family="binomial") for x in "1y")),
        ),
        (
            "step 'y ~ k' mixed.csv --scope 'x * a' --keep k --criterion bic",
            lambda: bh.step(bh.lm("y ~ k", MIXED), scope="x * a", keep="k", criterion="bic"),
        ),
    ],
)
def test_the_workflow_commands(command, line, expected):
    assert command(line) == (0, f"{expected()}\n", "")


def test_saved_models_are_compared_and_residuals_written(command):
    command("lm 'y ~ x' mixed.csv --save a.bh --augment rows.csv")
    command("lm 'y ~ x + z' mixed.csv --save b.bh")
    assert json.loads(command("anova a.bh b.bh --json")[1])["glance"]["df"] == 1
    assert_close(bh.read("rows.csv")["leverage"].sum(), 2)
