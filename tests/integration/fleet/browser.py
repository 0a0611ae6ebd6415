"""Headless Chromium, which is installed from Debian's packages where it is missing."""

import contextlib
import os
import shutil
import subprocess

from selenium import webdriver

from tests.support.needs import unavailable

_PACKAGES = ("chromium", "chromium-driver", "fonts-dejavu-core")
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1400,1000",
)


@contextlib.contextmanager
def chromium():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        _install()
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (*_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


def _install():
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        unavailable(
            f"Chromium is missing, and installing it needs root on Debian: apt-get install {' '.join(_PACKAGES)}"
        )
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for action in (["update"], ["install", "--yes", "--no-install-recommends", *_PACKAGES]):
        command = ["apt-get", "-qq", "-oDPkg::Lock::Timeout=300", *action]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            unavailable(f"apt-get {action[0]} failed, so there is no Chromium: {done.stderr[-1000:]}")


def prefer(browser, scheme):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
