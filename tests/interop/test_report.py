"""The report of the sample log in Chromium, with one user renamed to an attack."""

import json
import shutil

import pytest
from conftest import podtrail
from playwright.sync_api import sync_playwright

HOSTILE = '"><img src=x onerror=alert(1)></script>'
ROWS = "#violations tbody:visible"


@pytest.fixture(scope="module")
def lake(replay):
    def rename(event):
        return json.loads(json.dumps(event).replace('"username": "developer"', f'"username": {json.dumps(HOSTILE)}'))

    lake = replay(default=rename)
    podtrail("report", "--lake", lake, "--output", lake.with_name("report.html"))
    return lake


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def page(browser, lake):
    """The open report, which must load nothing else, raise no dialog and log no error."""
    page, url, surprises = browser.new_page(offline=True), lake.with_name("report.html").as_uri(), []
    page.on("request", lambda request: request.url.startswith(url) or surprises.append(request.url))
    page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: surprises.append(message.text))
    page.on("pageerror", lambda error: surprises.append(error))
    page.goto(url)
    yield page
    page.close()
    assert not surprises


def count(lake, condition):
    sql = f"SELECT count(*) AS n FROM violations WHERE {condition}"
    return json.loads(podtrail("query", sql, "--lake", lake, "--format", "json"))["n"]


def column(page, number):
    return page.locator(f"{ROWS} tr:first-child > :nth-child({number})").all_inner_texts()


def test_it_leads_with_what_to_fix_and_links_to_the_rows(page):
    assert page.locator("h2").first.inner_text() == "Fix first"
    link = page.locator("#first .more").first
    link.click()
    assert column(page, 3) == [link.get_attribute("data-check")] * int(link.inner_text().split()[1])


def test_filters_agree_with_sql(page, lake):
    assert page.locator(ROWS).count() == count(lake, "status = 'open'") > 0
    page.get_by_role("combobox", name="Severity").select_option(label="high and above")
    assert page.locator(ROWS).count() == count(lake, "status = 'open' AND severity IN ('high', 'critical')") > 0
    page.get_by_role("combobox", name="Severity").select_option(label="any")
    page.get_by_role("combobox", name="Status").select_option("resolved")
    assert page.locator(ROWS).count() == count(lake, "status = 'resolved'") > 0


def test_it_works_by_keyboard_alone(page):
    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reached {selector}")

    tab_to("input[type=search]")
    page.keyboard.type("memory-limit-missing")
    assert set(column(page, 3)) == {"resource.memory-limit-missing"}

    tab_to("thead th:nth-child(5) button")
    for descending in (True, False):
        page.keyboard.press("Enter")
        pods = [int(text) for text in column(page, 5)]
        assert len(set(pods)) > 1 and pods == sorted(pods, reverse=descending)

    page.get_by_role("searchbox").fill("checkout memory-limit-missing")
    tab_to("tbody button")
    page.keyboard.press("Space")
    detail = page.locator(".detail:visible")
    assert detail.locator("dt").all_inner_texts() == ["Finding", "Where", "Fix", "Author", "Seen"]
    assert HOSTILE in detail.inner_text()
    assert page.locator("button:focus").get_attribute("aria-expanded") == "true"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_and_plots_stand_out_in_each_theme(page, scheme):
    def brightness(selector, name):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{name}")
        return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) / 765

    page.emulate_media(color_scheme=scheme)
    ground = brightness("figure", "backgroundColor")
    assert (ground < 0.5) == (scheme == "dark")
    assert abs(brightness("body", "color") - ground) > 0.5
    assert abs(brightness("svg text", "fill") - ground) > 0.4
    assert abs(brightness("svg rect", "fill") - ground) > 0.25
    assert page.locator("svg:visible").count() == 3


@pytest.mark.parametrize("width", [340, 900, 1050])
def test_nothing_overflows_a_narrow_screen(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.locator(f"{ROWS} button").first.click()
    assert page.locator(".detail:visible").count() == 1
    assert page.evaluate("[...document.querySelectorAll('html, .card')].every(e => e.scrollWidth <= e.clientWidth)")
