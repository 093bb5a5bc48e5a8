"""Shows the program's messages, with its progress as one bar in a notebook."""

import html
import re
import sys
from typing import Any

_TASK = re.compile(r"\[(\d+)/(\d+)\] ")
_SUMMARY = re.compile(r"\d+ tasks?: ")


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    """Sorts the lines of standard error. From the first error on, they are the exception's."""

    def __init__(self, show: bool) -> None:
        self.errors: list[str] = []
        self._show = show
        self._bar: Any = None

    def read(self, line: str) -> None:
        """Takes the next line."""
        task = _TASK.match(line)
        if self.errors or line.startswith("error"):
            self.errors.append(line)
        elif not self._show:
            pass
        elif _in_notebook() and task:
            self._draw(int(task[1]) / int(task[2]), line)
        elif _in_notebook() and _SUMMARY.match(line):
            self._draw(1, line)
        else:
            print(line, file=sys.stderr, flush=True)

    def _draw(self, done: float, line: str) -> None:
        markup = f'<progress value="{done:.3f}"></progress> <code>{html.escape(line)}</code>'
        bundle = {"text/html": markup, "text/plain": line}
        if self._bar is None:
            self._bar = sys.modules["IPython.display"].display(bundle, raw=True, display_id=True)
        else:
            self._bar.update(bundle, raw=True)
