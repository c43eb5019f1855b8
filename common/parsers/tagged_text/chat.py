"""CHAT transcripts, the format of the HKCanCor corpus."""

from __future__ import annotations

from ..text import iter_nonblank_lines


def parse_conversations(text: str) -> list[list[list[str]]]:
    """Return the words in `text`, indexed by conversation, utterance and position.

    An utterance starts with "*SPEAKER:". A line that starts with a tab continues the previous one.
    """
    return [
        [line.split()[1:] for line in iter_nonblank_lines(conversation) if line.startswith("*")]
        for conversation in text.replace("\n\t", " ").split("@Begin")[1:]
    ]
