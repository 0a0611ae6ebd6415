import copy

import pytest
from selenium.webdriver.common.by import By

from tests.integration.fleet.browser import chromium, prefer
from tests.integration.fleet.sample import sample_fleet, write_page
from tests.unit.fleet.support import claim

MARKUP = '</template></script><b id="made">"x" & \'y\'</b>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return sample_fleet(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="module")
def address(sample, tmp_path_factory):
    return write_page(tmp_path_factory.mktemp("page"), *sample)


@pytest.fixture
def page(browser, address):
    browser.get(address)
    yield browser
    assert browser.get_log("browser") == []  # script errors, and anything that the page tried to fetch


def one(page, selector):
    return page.find_element(By.CSS_SELECTOR, selector)


def texts(page, selector):
    script = (
        "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText)"
    )
    return [" ".join(text.split()) for text in page.execute_script(script, selector)]


def hosts(page):
    return texts(page, "tr.host th")


def press(page, label):
    page.find_element(By.XPATH, f"//button[text()='{label}']").click()


def test_problems_come_first_and_unknown_is_not_zero(page):
    assert texts(page, "#headline") == ["4 of 9 hosts need attention"]
    assert texts(page, ".problem > a") == ["train-03", "train-04", "infer-01", "train-05"]
    assert texts(page, "#total-cards strong") == ["52 + 1 host unknown"]
    assert hosts(page)[:2] == ["train-03", "train-04"]
    assert texts(page, "[data-host=train-04] .host td") == ["? unknown", "Cards unknown (unreachable)"]
    assert texts(page, "[data-host=train-05] .host td")[4:8] == ["unknown", "unknown", "unknown", "none"]
    assert texts(page, "#drivers a")[2:] == ["575.57.08", "570.133.20", "550.144.03"]


def test_bars_are_as_long_as_their_figures(page):
    meter = one(page, "[data-host=train-02] .meter")
    track, bar = one(meter, "span"), one(meter, "i")
    assert meter.text == "56%"
    assert bar.rect["width"] / track.rect["width"] == pytest.approx(0.56, abs=0.02)


def test_sorting_is_by_value_with_the_unknown_last_both_ways(page):
    press(page, "Memory")
    descending = hosts(page)
    assert descending[:3] == ["train-01", "train-02", "infer-01"]
    press(page, "Memory")
    assert (hosts(page)[:2], hosts(page)[-3:]) == (["mi-01", "npu-01"], ["train-01", "train-04", "train-05"])
    assert descending[-2:] == ["train-04", "train-05"]
    press(page, "Host")
    assert hosts(page) == sorted(descending)


@pytest.mark.parametrize(
    ("typed", "found"),
    [("JUPYTER", ["lab-01"]), ("h100 575 fine", ["train-02"]), ("mi3", ["mi-01"]), ('"mi3"', []), ("(", [])],
)
def test_filtering_by_words(page, typed, found):
    one(page, "#find").send_keys(typed)
    assert (hosts(page), one(page, "#shown").text) == (found, f"{len(found)} of 9 hosts")
    assert one(page, "#nothing").is_displayed() == (not found)


def test_filtering_by_buttons_and_links(page):
    press(page, "With free cards")
    assert hosts(page) == ["train-03", "infer-01", "lab-01", "mi-01", "train-02"]
    press(page, "With problems")
    assert hosts(page) == ["train-03", "train-04", "infer-01", "train-05"]
    page.find_element(By.LINK_TEXT, "570.133.20").click()
    assert hosts(page) == ["lab-01"]
    one(page, ".problem > a").click()
    assert "3 uncorrected ECC errors" in texts(page, "[data-host=train-03] .finding")[0]


def test_a_host_opens_to_its_holders_and_topology(page):
    press(page, "lab-01")
    assert texts(page, ".names") == ["notebook docker container", "jupyter-lab process · pid 4121 · 14 GiB", "", ""]
    assert texts(page, ".topology tr")[1] == "0 nvlink sys sys"
    press(page, "lab-01")
    assert texts(page, ".names") == []


def test_the_theme_follows_the_system_and_the_button(page):
    def brightness():
        return int(one(page, "body").value_of_css_property("background-color")[5:].split(",")[0])

    prefer(page, "dark")
    page.refresh()
    assert brightness() < 40
    press(page, "Light / dark")
    assert brightness() > 220
    prefer(page, "light")


def test_a_phone_does_not_scroll_sideways(page):
    metrics = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    width = page.execute_script("return document.documentElement.scrollWidth")
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width <= 390


def test_a_hosts_text_stays_text(page, sample, tmp_path):
    facts = copy.deepcopy(sample[0]["infer-01"])
    facts["vendors"]["nvidia"]["driver_version"] = MARKUP
    facts["topology"]["nvidia"]["links"][0][1] = MARKUP
    facts["devices"][3].update(dict.fromkeys(("name", "model", "serial", "uuid", "pci_slot"), MARKUP))
    containers = {MARKUP: {"claims": [claim(MARKUP, "nvidia.com/gpu=0")], "warnings": [MARKUP]}}
    page.get(write_page(tmp_path, {MARKUP: facts}, containers, title=MARKUP))
    one(page, ".problem > a").click()
    assert (page.title, hosts(page), texts(page, ".holders .tag")) == (MARKUP, [MARKUP], [MARKUP])
    assert texts(page, ".cards td")[25].startswith(MARKUP)
    assert page.find_elements(By.CSS_SELECTOR, "#made, #MADE") == []


def test_a_thousand_hosts(page, sample, tmp_path):
    facts = {f"n{number}": sample[0]["infer-01" if number % 10 == 0 else "mi-01"] for number in range(1000)}
    page.get(write_page(tmp_path, facts))
    assert texts(page, "#total-cards strong") == ["7,600"]
    assert texts(page, "#problems summary") == ["94 more problems"]
    press(page, "Host")
    one(page, "#find").send_keys("n99")
    assert hosts(page) == ["n99", *(f"n{number}" for number in range(990, 1000))]
