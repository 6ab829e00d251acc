"""The HTML report in a real browser."""

import json

import pytest

from tests.lab.browser import chromium
from tests.lab.command_line import run
from tests.lab.objects import deployment, node, pod, running
from tests.lab.weak_cluster import WeakCluster

HOSTILE = '"><img src=x onerror=alert(1)></details></script>{{ 7*7 }}\u202e'
CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((each) => each / 255)
    .map((each) => (each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4))
    .reduce((sum, each, index) => sum + each * [0.2126, 0.7152, 0.0722][index], 0.05);
  const behind = (each) => {
    const colour = getComputedStyle(each).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(each.parentElement) : colour;
  };
  const ratios = [...document.querySelectorAll("h1, p, a, th, td, small, summary, .tag")]
    .map((each) => light(getComputedStyle(each).color) / light(behind(each)));
  return Math.min(...ratios.map((each) => Math.max(each, 1 / each)));
}"""


def write_page(folder, objects):
    (dump := folder / "cluster.json").write_text(json.dumps({"kind": "List", "items": objects}))
    (path := folder / "report.html").write_bytes(run("report", "--snapshot", dump, "-o", "html").stdout_bytes)
    return path


@pytest.fixture
def page():
    """Any error, dialog or request but for the file fails the test."""
    trouble = []
    with chromium() as browser:
        page = browser.new_page()
        page.on("request", lambda each: each.url.startswith("file:") or trouble.append(each.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda each: trouble.append(str(each)))
        yield page
    assert trouble == []


def test_it_can_be_read_filtered_and_opened(page, tmp_path):
    hostile = [
        node(HOSTILE, {"agentpool": HOSTILE}, zone="a"),
        *running(deployment(HOSTILE, 2), HOSTILE, HOSTILE),
    ]
    cluster = WeakCluster(2, pods=60, weaknesses=8)
    page.goto(write_page(tmp_path, [*cluster.objects, *hostile, pod("bare", node="n0000")]).as_uri())
    shown = page.locator("#findings details:visible")
    total = shown.count()
    assert page.locator("h1").inner_text() == f"✕ No: {total} findings."
    assert page.locator(".nodes i").count() == 19
    assert page.locator(".nodes i[title^=n0000]").inner_text() == "✕"
    assert (page.locator("img").count(), "<img src=x" in page.locator("#findings").inner_text()) == (0, True)
    assert "{{ 7*7 }}\\u202e" in page.locator("#findings").inner_text()

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector("#finding-1[open] summary:focus")
    page.keyboard.press("Enter")
    assert page.locator("details[open]").count() == 0

    page.get_by_label("Search").fill("default/bare")
    assert shown.count() == 2
    page.get_by_label("Check").select_option("drain")
    assert page.locator("output").inner_text() == f"1 of {total} shown"
    page.locator("td a[href='#finding-2']").first.click()
    page.wait_for_selector("#finding-2[open] code")
    assert shown.count() == total

    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(CONTRAST) >= 4.5, scheme
    page.set_viewport_size({"width": 320, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320

    assert page.pdf().startswith(b"%PDF")
    page.emulate_media(media="print")
    assert (page.locator("details[open]").count(), page.locator("form").is_visible()) == (total, False)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


def test_it_stays_under_five_megabytes_at_5000_nodes(page, tmp_path):
    names = [f"ip-10-123-45-{index}.eu-central-1.compute.internal" for index in range(5000)]
    nodes = [node(name, {"agentpool": f"pool-{i % 20}"}, zone="abc"[i % 3]) for i, name in enumerate(names)]
    stuck = [pod(f"{'long-name-' * 20}{index}", cpu=99) for index in range(1100)]
    path = write_page(tmp_path, [*nodes, *stuck])
    page.goto(path.as_uri())
    assert (page.locator(".nodes i").count(), page.locator("details").count()) == (5000, 1000)
    assert path.stat().st_size < 5_000_000
