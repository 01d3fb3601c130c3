"""Fixtures that all tests share."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public cohorts and raw files; a test that needs it skips without it."""
    folder = Path(os.environ.get("DASKDR_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set DASKDR_TEST_DATA to the folder of public data")
    return folder
