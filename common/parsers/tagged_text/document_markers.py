"""The lines that start a document in a tagged file, such as CoNLL's -DOCSTART-."""

from __future__ import annotations

import re
from bisect import bisect_right

from .document import Document

_MARKER = re.compile(r"(?m)^(?:-DOCSTART-|# ?(?:newdoc|begin document|doc(?:ument)?[ _]?id)\b).*")


class DocumentMarkers:
    """The documents that the file `document` marks."""

    def __init__(self, document: Document) -> None:
        self._start_lines: list[int] = []
        self._ids = [f"{document.path}:0"]  # for the lines above the first marker
        line, position = 1, 0
        for match in _MARKER.finditer(document.text):
            line += document.text.count("\n", position, match.start())
            position = match.start()
            self._start_lines.append(line)
            # An explicit id may recur, as "# doc_id = 7" does above each of its sentences.
            self._ids.append(f"{document.path}:{match[0] if '=' in match[0] else line}")

    def get_document_id(self, line: int) -> str:
        """Return the id of the document that contains `line`, or "" if the file marks none."""
        return self._ids[bisect_right(self._start_lines, line)] if self._start_lines else ""
