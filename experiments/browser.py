"""Headless Chromium on local reports, for the tests and for the picture in the manual."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_OFFLINE = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def find_chromium() -> str | None:
    """The browser that ``CHROMIUM`` names, or else the one on the path."""
    return shutil.which(os.environ.get("CHROMIUM", "chromium"))


@contextmanager
def chromium() -> Iterator[Any]:
    """A Playwright browser. It keeps its sandbox, except for root, who cannot have one."""
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=find_chromium(), args=_OFFLINE, chromium_sandbox=not is_root
        )


def drawn(page: Any) -> Any:
    """The page of a report, once its figures are up to date."""
    page.wait_for_selector("body[aria-busy=false]")
    return page
