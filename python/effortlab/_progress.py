"""Shows the program's events, with its progress as one bar in a notebook."""

import html
import json
import sys
from typing import Any


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    """Shows the events on standard error, and keeps the errors for an exception."""

    def __init__(self, show: bool) -> None:
        self.errors: list[str] = []
        self._show = show
        self._bar: Any = None

    def read(self, line: str) -> None:
        """Takes the next line, which is an event unless it comes from a crash."""
        event: dict[str, Any] = {"event": "log", "text": line}
        if line.startswith('{"'):
            event = json.loads(line)
        if event["event"] == "error":
            self.errors.append(event["text"])
        elif self._show and event["event"] == "progress" and _in_notebook():
            self._draw(event["done"] / max(event["total"], 1), event["text"])
        elif self._show or event["event"] == "log":
            print(event["text"], file=sys.stderr, flush=True)

    def _draw(self, done: float, line: str) -> None:
        markup = f'<progress value="{done:.3f}"></progress> <code>{html.escape(line)}</code>'
        bundle = {"text/html": markup, "text/plain": line}
        if self._bar is None:
            self._bar = sys.modules["IPython.display"].display(bundle, raw=True, display_id=True)
        else:
            self._bar.update(bundle, raw=True)
