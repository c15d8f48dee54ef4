"""The main paths in Firefox, through Selenium: Playwright needs commands that a stock Firefox lacks."""

import json
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.calls import exported, ok, search
from tests.clsi_server.ui.steps import DEMO, titles


class Window:
    def __init__(self, driver):
        self.driver = driver
        passing = [NoSuchElementException, StaleElementReferenceException]
        self.until = WebDriverWait(driver, 30, poll_frequency=0.05, ignored_exceptions=passing).until

    def find(self, selector):
        return self.until(lambda driver: driver.find_element(By.CSS_SELECTOR, selector))

    def click(self, text):
        path = f"(//a|//button|//label/span)[normalize-space()='{text}']"
        self.until(lambda driver: driver.find_elements(By.XPATH, path))[-1].click()

    def texts(self, selector):
        return [each.text for each in self.driver.find_elements(By.CSS_SELECTOR, selector)]

    def shows(self, selector, wanted):
        self.until(lambda _: self.texts(selector) == wanted, f"{selector} is not {wanted}")

    def says(self, text):
        self.until(lambda _: text in self.find("main").text, f"no {text!r}")


@pytest.fixture(scope="module")
def firefox():
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("needs Firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as running:
        running.set_window_size(1280, 900)
        yield Window(running)


def test_searching_reading_and_exploring(firefox, server, demo):
    firefox.driver.get(f"{server.url}/?collection={DEMO}")

    firefox.find(".query input").send_keys("heart att")
    first, *_ = wanted = titles(search(demo, "heart att", prefix=True))
    firefox.shows(".hit h3", wanted)
    firefox.find(".query input").send_keys(Keys.ARROW_DOWN)
    firefox.driver.switch_to.active_element.send_keys(Keys.ENTER)
    firefox.shows("h1", [first])
    firefox.driver.back()
    firefox.until(lambda driver: driver.switch_to.active_element.text == first)
    firefox.click("health")
    firefox.shows(".chip.chosen", ["subject: health"])

    drawn = {"Compare": ".parts", "Topics": ".topic", "Map": ".point", "Dendrogram": ".dendrogram a", "Index": "canvas"}
    for view, part in drawn.items():
        firefox.driver.find_element(By.CSS_SELECTOR, "nav").find_element(By.LINK_TEXT, view).click()
        firefox.find(part)
        assert firefox.texts("[role=alert]") == []


def test_uploading_settings_and_deleting(firefox, server, client, collection, tmp_path):
    path = tmp_path / "teas.ndjson"
    path.write_text('{"id": 1, "name": "Green tea"\n')
    firefox.driver.get(f"{server.url}/?collection={collection}&view=upload")
    firefox.find("input[type=file]").send_keys(str(path))
    firefox.says("Nothing was stored.")
    teas = [{"id": 1, "name": "Green tea"}, {"id": 2, "name": "Black tea"}]
    path.write_text("\n".join(map(json.dumps, teas)))
    firefox.click("Try again")
    firefox.says("Choose it again.")
    firefox.find("input[type=file]").send_keys(str(path))
    firefox.says("Added 2 documents.")

    firefox.click("Settings")
    firefox.click("Add a group")
    firefox.driver.switch_to.active_element.send_keys("tea, chai", Keys.ENTER)
    firefox.find("[title=max_df]").send_keys("1.0", Keys.ENTER)
    firefox.says("Saved.")
    settings = ok(client.get("/settings"))
    assert (settings["synonyms"], repr(settings["max_df"])) == ([["tea", "chai"]], "1.0")

    firefox.click("Search")
    firefox.click("Green tea")
    firefox.click("Delete")
    firefox.find("dialog .primary").click()
    firefox.shows(".hit h3", ["Black tea"])
    assert exported(client) == teas[1:]
    firefox.driver.get("about:blank")
