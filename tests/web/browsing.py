"""What the tests in a browser share."""

import csv
from pathlib import Path


def downloaded(page, button):
    """The rows of the CSV file that a click on `button` saves."""
    with page.expect_download() as download:
        page.locator(button).click()
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
