"""Headless Chromium, driven as a person would."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selenium.webdriver import ActionChains, Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from deploy.local.server import Server
from deploy.local.waiting import wait_until


class Browser:
    """Parts of the page go by CSS selectors. Reads are single steps, since the page redraws."""

    def __init__(self, driver: Chrome) -> None:
        self.driver = driver

    def open(self, orslot: Server, query: str = "", width: int = 1280) -> None:
        """Returns once the first answer has been drawn."""
        size = {"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.get(f"http://127.0.0.1:{orslot.ports.verbs}/{query}")
        wait_until(lambda: self.text("#updated") or self.text("#stale"), "the page to be drawn")

    def each(self, selector: str, expression: str) -> list[Any]:
        """The JavaScript expression's value for each match, which it knows as `it`."""
        script = f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})"
        return list(self.driver.execute_script(script, selector))

    def text(self, selector: str) -> str:
        return "".join(self.each(selector, "it.textContent"))

    def rows(self, part: str) -> list[list[str]]:
        cells = "[...it.cells].map((cell) => cell.innerText.replace(/\\n+/g, '\\n'))"
        return self.each(f"{part} tbody tr", cells)

    def is_in_sight(self, selector: str, *, scrolling: bool = True) -> bool:
        """Whether there are matches, and all lie on the screen, if need be after scrolling down."""
        boxes = self.each(
            selector, "({...it.getBoundingClientRect().toJSON(), innerWidth, innerHeight})"
        )
        return bool(boxes) and all(
            0 <= box["left"] < box["right"] <= box["innerWidth"]
            and (scrolling or 0 <= box["top"] < box["innerHeight"])
            for box in boxes
        )

    def find(self, selector: str) -> WebElement:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector: str) -> None:
        self.find(selector).click()

    def press(self, *keys: str) -> None:
        ActionChains(self.driver).send_keys(*keys).perform()

    def errors(self) -> list[str]:
        """Those of the script, and whatever the content security policy has blocked."""
        entries = self.driver.execute("getLog", {"type": "browser"})["value"]
        return [entry["message"] for entry in entries if entry["source"] != "network"]


@contextmanager
def chromium(folder: Path) -> Iterator[Browser]:
    options = ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    # It will not start as root with its sandbox.
    for flag in (
        "headless",
        "disable-gpu",
        "no-sandbox",
        "no-proxy-server",
        "disable-background-networking",
        "disable-dev-shm-usage",
    ):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument(f"--user-data-dir={folder}")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    # With its path given, Selenium downloads nothing.
    with Chrome(options, ChromeService(shutil.which("chromedriver") or "chromedriver")) as driver:
        yield Browser(driver)
