"""Reports and notebook output as a browser lays them out."""

import re
from functools import partial

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.render.drawing.style import TICK_SIZE
from betahat.render.pictures import PIXELS_PER_POINT
from tests.render.browser import chromium
from tests.support import table

PHONE, PAPER, DESKTOP = 360, 658, 1280
MARKUP = "<script>window.ran=1</script><img src=absent.png onerror=window.ran=1>"
MATHS = r"$\frac{$"
LONG = "long" * 30
# A notebook's own content, for a result to sit beside.
NOTEBOOK = """<body style="background: {paper}; color: {ink}"><div id="own"><h4>A</h4><h5>B</h5>
<p>C</p><dl><dt>D<dd>E</dl><section><table><tr><th>F<td>G</table></section></div>{output}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def results():
    levels = {"ana": MARKUP, "bea": MATHS, "caio": LONG}
    data = table("mixed").with_columns(pl.col("a").replace(levels)).rename({"x": MATHS})
    fit = bh.lm("y ~ .", data.select("y", MATHS, "a", "gappy"))
    return {
        MARKUP: fit,
        "Side by side": bh.model_table(fit, bh.lm("y ~ z", data), stars=True),
        "Described": bh.describe(data, columns=["y", MATHS], by="a"),
        "Wide table": bh.chisq_test("a ~ g", data),
        "Wide figure": bh.hclust(data[:60], columns=["y", MATHS]),
        "Long facts": bh.text.vectorize(data, column="g", by="a"),
        "Tree": bh.tree("a ~ y + z", data, cp=0, prune=False),
    }


@pytest.fixture(scope="module")
def opened(browser, results, tmp_path_factory):
    """The page, and all that it requested. With its policy off, escaping is its only guard."""
    path = tmp_path_factory.mktemp("report") / "report.html"
    bh.report(results, path=path, title=MARKUP)
    page, requests = browser.new_page(bypass_csp=True, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    return page, [url for url in requests if url != path.as_uri()]


@pytest.fixture
def page(opened):
    opened[0].emulate_media(media="screen")
    return opened[0]


def each(page, selector, expression):
    values = page.eval_on_selector_all(selector, f"all => all.map(x => {expression})")
    assert values, f"Nothing matches {selector}."
    return values


def resize(page, width):
    page.set_viewport_size({"width": width, "height": 800})


def test_no_script_runs_and_nothing_is_requested(opened):
    page, requests = opened
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 0]
    assert [url for url in requests if not url.startswith("data:")] == []


def test_labels_are_shown_as_written(page):
    assert page.title() == page.inner_text("h1") == MARKUP
    assert {MATHS, f"a{LONG}", MARKUP} <= {x.strip("`") for x in each(page, "td", "x.textContent")}


def test_images_decode_and_are_described(page):
    page.evaluate("Promise.all([...document.images].map(x => x.decode()))")
    assert all(each(page, "img", "x.naturalWidth > x.width && x.alt.length > 0"))


@pytest.mark.parametrize("width", [320, PHONE, DESKTOP])
def test_the_page_never_scrolls_sideways(page, width):
    resize(page, width)
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_figures_are_legible_on_a_phone(page):
    resize(page, PHONE)
    scales = each(page, "img", "x.getBoundingClientRect().width / x.getAttribute('width')")
    assert min(scales) * PIXELS_PER_POINT * TICK_SIZE >= 7.5


def test_everything_fits_across_paper(page):
    resize(page, PAPER)
    page.emulate_media(media="print")
    assert max(each(page, "table, img, pre", "x.getBoundingClientRect().right")) <= PAPER + 1


def test_a_result_runs_from_its_conclusion_to_its_call(page, results):
    resize(page, DESKTOP)
    order = [".bh-title", ".bh-lead", ".bh-finding", "table", "figure", "pre"]
    rank = f"{order}.findIndex(selector => x.matches(selector))"
    for number in range(1, len(results) + 1):
        parts = f"#result-{number} :is({', '.join(order)})"
        ranks = [x for _, x in sorted(each(page, parts, f"[x.getBoundingClientRect().y, {rank}]"))]
        assert ranks == sorted(ranks)
        assert number > 1 or set(ranks) == set(range(len(order)))
    last = each(page, "article > :last-child code", "x.textContent")
    # The results come from three frames.
    unnumbered = partial(re.sub, r"\bdata[123]\b", "data")
    assert [*map(unnumbered, last)] == [unnumbered(x.call) for x in results.values()]


def test_the_contents_lead_to_each_result(page, results):
    resize(page, DESKTOP)
    assert each(page, "nav a", "x.textContent") == list(results)
    assert each(page, "nav a", "document.querySelector(x.hash + ' h2').textContent") == [*results]
    page.click("nav li:nth-child(4) a")
    assert abs(page.locator("#result-4").bounding_box()["y"]) < 1


def luminance(colour):
    shares = np.asarray(colour) / 255
    linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


def test_notebook_output_leaves_its_neighbours_alone(browser, results):
    page, styles = browser.new_page(offline=True), []
    for output in ("", results[MARKUP]._repr_html_()):
        page.set_content(NOTEBOOK.format(paper="white", ink="black", output=output))
        every = "[...getComputedStyle(x)].map(name => getComputedStyle(x).getPropertyValue(name))"
        styles.append(each(page, "#own, #own *", every))
    assert styles[0] == styles[1]
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize(("paper", "ink"), [("#111", "#ddd"), ("#fff", "#212121")])
def test_notebook_output_is_legible_in_either_theme(browser, results, paper, ink):
    page = browser.new_page(offline=True)
    page.set_content(NOTEBOOK.format(paper=paper, ink=ink, output=results[MARKUP]._repr_html_()))
    texts = ".betahat :is(h4, h5, p, th, td, dt, dd, strong)"
    layers = """{
        const numbers = colour => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
        const style = getComputedStyle(x), behind = [];
        for (let at = x; at; at = at.parentElement)
            behind.unshift(numbers(getComputedStyle(at).backgroundColor));
        return [...behind, [...numbers(style.color).slice(0, 3), +style.opacity]];
    }"""
    for stack in each(page, texts, layers):
        seen = [np.full(3, 255.0)]
        for *colour, opacity in stack:
            seen.append(seen[-1] * (1 - opacity) + opacity * np.array(colour))
        dark, light = sorted(luminance(seen[-2:]) + 0.05)
        assert light / dark >= 4.5


def test_a_phone_neither_splits_a_number_nor_squeezes_a_column_of_text(browser, tmp_path):
    fit = bh.lm("y ~ poly(x, 2)", table("mixed"))
    fit.report(tmp_path / "report.html")
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "report.html").as_uri())
    resize(page, PHONE)
    assert "2e-16" in each(page, ".bh-whole", "x.textContent")
    assert set(each(page, ".bh-whole", "getComputedStyle(x).whiteSpace")) == {"nowrap"}
    lines = """{
        const range = document.createRange();
        range.selectNodeContents(x);
        return [x.textContent, range.getClientRects().length];
    }"""
    cells = dict(each(page, "td", lines))
    assert cells["poly(x, 2)1"] == cells["Durbin-Watson"] == 1
    assert max(cells.values()) <= 3


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_a_shadow_shows_where_a_table_goes_on(page, width):
    resize(page, width)
    assert all(each(page, ".bh-scroll", "getComputedStyle(x).backgroundImage != 'none'"))
