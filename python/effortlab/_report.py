"""A report, as a notebook shows it."""

import html
from pathlib import Path


class Reported:
    """Something with a report. The page is read at once, since a later run replaces its file."""

    report: Path | None
    """The report's HTML file, if the pipeline has a report or claims."""

    def __init__(self, folder: Path, report: str | None) -> None:
        self.report = None if report is None else folder / report
        self._page = None if self.report is None else self.report.read_text(encoding="utf-8")

    def _repr_html_(self) -> str | None:
        # The frame keeps the page's styles from the notebook's.
        style = "width: 100%; height: 45rem; border: 1px solid #8884; resize: vertical"
        # Without a base, a link to a section would load the notebook into the frame.
        page = self._page and self._page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return page and (
            f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'
        )
