"""Converts a cue's SubRip, WebVTT, HTML and SubStation markup to plain text."""

import html
import re
from html.entities import html5

_LINE_BREAK = re.compile(r"(?i:</?(?:br|p|div)(?:\s[^<>\n]*)?/?>)|\\N")
# A ruby annotation is a pronunciation hint, and would split the word that it annotates. Its end
# tag is optional.
_RUBY_ANNOTATION = re.compile(r"<r[tp](?:[.\s][^<>\n]*)?>(?:(?!</?r(?:[tpb]|uby)\b).)*", re.I)
# Other text in angle brackets, such as <sighs> or <ann@example.org>, is part of the cue.
_TAG = re.compile(
    r"</?(?:[abcisuv]|big|del|em|font|ins|lang|mark|r[bpt]|ruby|small|span|strike|strong|su[bp])"
    r"(?:[.\s][^<>\n]*)?/?>",
    re.I,
)
# WebVTT's timestamps for single words, and SubStation's overrides, which SubRip files use too.
_DIRECTIVE = re.compile(r"<\d+:[\d:.]+>|\{\\[^{}]*\}")
_CHARACTER_REFERENCE = re.compile(r"&(?:#\d{1,7};|#[xX][\da-fA-F]{1,6};|(\w+;))")


def strip_markup(text: str) -> str:
    """Return the text that a player displays, with a newline for each line break."""
    text = _LINE_BREAK.sub("\n", _DIRECTIVE.sub("", text)).replace("\\h", " ")
    text = _TAG.sub("", _RUBY_ANNOTATION.sub("", text))
    return _CHARACTER_REFERENCE.sub(_resolve_character_reference, text)


def _resolve_character_reference(match: re.Match[str]) -> str:
    """Return the character for a numeric reference or a complete entity name.

    `html.unescape` alone would also resolve the prefix `&reg` in `rock&reggae`.
    """
    return html5.get(match[1], match[0]) if match[1] else html.unescape(match[0])
