import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
from PIL import Image

from betahat.core.charts import Axis, Chart, Panel, Points
from betahat.core.values import Facts, Finding, Page, Paragraph, Table
from betahat.render.html import fragment_html, report_html

THREE = np.arange(3.0)


class Parsed(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: list[tuple[str, dict]] = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag not in ("style", "title"):
            self.text += data

    def all(self, name: str) -> list[dict]:
        return [attributes for tag, attributes in self.tags if tag == name]


def sample(end: str = "") -> Page:
    panel = Panel("Panel" + end, Axis("Across" + end), Axis("Up" + end), [Points(THREE, THREE)])
    parts = [
        Table("Table" + end, {"Column" + end: ["Cell" + end], "b": [0.123456]}, note="Under" + end),
        Chart("Chart" + end, [panel, panel], "Caption" + end),
        Facts("Facts" + end, [("Label" + end, "Value" + end)]),
        Paragraph("Words" + end),
    ]
    findings = [Finding("code", "Message" + end, "Remedy" + end, "invalid")]
    return Page("Title" + end, "Formula" + end, parts, findings, "Lead" + end, "Call" + end)


def test_a_report_runs_from_the_conclusion_to_the_call():
    text = Parsed(report_html([sample()])).text
    order = "Title Formula Lead Invalid Message Remedy 0.1235 Under Caption Value Words Call"
    places = [text.index(word) for word in order.split()]
    assert places == sorted(places)


def test_a_report_holds_its_own_images_and_loads_nothing():
    html = report_html([sample(), sample()])
    parsed = Parsed(html)
    assert len(parsed.all("article")) == 2
    assert [each["alt"] for each in parsed.all("img")] == ["Panel: Up against Across."] * 4
    assert any("default-src 'none'" in meta.get("content", "") for meta in parsed.all("meta"))
    assert not re.search(r"https?:|url\(|<script|<link", html)
    encoded = parsed.all("img")[0]["src"].removeprefix("data:image/png;base64,")
    picture = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB")
    assert picture.getpixel((0, 0)) == (255, 255, 255)


def test_markup_and_control_codes_stay_text():
    end = '"></title><script>{{ 1 }}&amp;\x1b\u202e'
    shown = '"></title><script>{{ 1 }}&amp;\\x1b\\u202e'
    for render, count in [(lambda page: report_html([page]), 16), (fragment_html, 12)]:
        html = render(sample(end))
        assert [tag for tag, _ in Parsed(html).tags] == [
            tag for tag, _ in Parsed(render(sample())).tags
        ]
        assert Parsed(html).text.count(shown) == count
        assert not {"\x1b", "\u202e"} & set(html)


def test_a_fragment_has_no_charts_and_styles_only_itself():
    html = fragment_html(sample())
    assert not Parsed(html).all("img")
    rules = html[html.index("<style>") + len("<style>") : html.index("</style>")]
    selectors = [each for group in re.findall(r"([^{}]+)\{", rules) for each in group.split(",")]
    assert selectors
    assert all(selector.strip().startswith(".betahat") for selector in selectors)


def test_a_matrix_is_one_image():
    panels = [Panel("", Axis(x), Axis(y), [Points(THREE, THREE)]) for y in "ab" for x in "ab"]
    parsed = Parsed(report_html([Page("", "", [Chart("Pairs", panels, matrix=True)])]))
    assert [each["alt"] for each in parsed.all("img")] == ["Pairs: each pair of a, b."]


def test_fifteen_panels_of_a_million_points_take_under_two_megabytes():
    points = Points(*np.random.default_rng(0).uniform(size=(2, 1_000_000)))
    chart = Chart("Crowds", [Panel("", Axis(), Axis(), [points])] * 15)
    assert len(report_html([Page("", "", [chart])]).encode()) < 2_000_000
