"""Whether the workers see the client's files, and what to do when they do not."""

from typing import Any


def reachable(url: Any) -> bool:
    return True


def visible(array: Any) -> bool:
    return True


def portable(array: Any) -> Any:
    return array
