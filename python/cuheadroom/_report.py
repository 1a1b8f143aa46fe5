"""A report as an object. It is shown by the code of `cuheadroom report`."""

from __future__ import annotations

import json
import os
from html import escape
from pathlib import Path
from typing import Any

from cuheadroom_cli.report import page, reader, text

# A frame keeps the page's styles and the notebook's apart. No script runs inside it. The handler
# is the notebook's, and where that is not allowed the frame has a scroll bar instead.
FRAME = (
    '<iframe title="Where the memory went" sandbox="allow-same-origin" width="100%" height="720" '
    'style="border:0" '
    'onload="this.height=(this.contentDocument.documentElement.scrollHeight||720)+1" '
    'srcdoc="{}"></iframe>'
)


class Report:
    """Where the memory had gone when `cuheadroom.report()` was called.

    A notebook displays it as a page with the timeline, and `print` as a table.
    """

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        """The report's JSON, in the format that CUHEADROOM_REPORT writes."""
        self._parsed = reader.parse_report(reader.Fields(data, ""))._replace(is_live=True)

    def html(self) -> str:
        """A whole page, which has no script and loads nothing."""
        return page.render(self._parsed)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page if `path` ends in .html, and else JSON for `cuheadroom report`."""
        file = Path(path)
        content = self.html() if file.suffix.lower() == ".html" else json.dumps(self.data)
        file.write_text(content, encoding="utf-8")

    def __repr__(self) -> str:
        return text.render(self._parsed)

    def _repr_html_(self) -> str:
        return FRAME.format(escape(self.html()))
