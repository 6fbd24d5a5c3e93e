"""Parses a video's metadata from its container tags and from yt-dlp's .info.json."""

import json
import math
import re
from collections.abc import Iterable, Mapping

from cliptrace.core.charsets import decode_text
from cliptrace.core.csv_reader import parse_timestamp
from cliptrace.core.errors import InvalidInputError, LimitError
from cliptrace.core.names import escape_for_storage
from cliptrace.core.records import Details
from cliptrace.text.records import Kind, Passage, Text

INFO_SUFFIX = ".info.json"
# An .info.json that lists every format and comment can be large.
MAX_INFO_BYTES = 64 << 20
# Tags beyond either limit are searchable, but are not stored as the reference's tags.
MAX_TAG_CHARS, MAX_TAGS = 100, 200

# FFmpeg and yt-dlp use the same names for most of these keys.
_DESCRIPTION_KEYS = ("description", "synopsis", "summary", "comment")
_TAG_KEYS = ("tags", "keywords", "categories", "genre")
_OTHER_TEXT_KEYS = (
    "alt_title", "subject", "artist", "album", "album_artist", "composer", "director", "show",
    "series", "episode", "uploader", "channel", "creators", "location",
)  # fmt: skip


def split_tags(text: str) -> tuple[str, ...]:
    """Split a delimited field into tags, and replace each no-break space with a space."""
    tags = re.split("[,;|\n\uff0c\u3001]", text.replace("\xa0", " "))
    return tuple(filter(None, map(str.strip, tags)))


def parse_tags(tags: Mapping[str, object], chapters: Iterable[Passage] = ()) -> Text:
    """Return the details and passages in the metadata `tags`, followed by `chapters`."""
    fields = {key.lower(): value for key, value in tags.items()}

    def get_strings(keys: Iterable[str]) -> list[str]:
        """Return the distinct non-empty strings under `keys`, with list values flattened."""
        values = [fields.get(key) for key in keys]
        items = [item for value in values for item in (value if type(value) is list else [value])]
        return list(dict.fromkeys(filter(None, (v.strip() for v in items if isinstance(v, str)))))

    titles, descriptions = get_strings(["title"]), get_strings(_DESCRIPTION_KEYS)
    all_tags = dict.fromkeys(
        escape_for_storage(tag) for text in get_strings(_TAG_KEYS) for tag in split_tags(text)
    )
    stored_tags = tuple(tag for tag in all_tags if len(tag) <= MAX_TAG_CHARS)[:MAX_TAGS]
    other_texts = [
        *descriptions[1:],
        *get_strings(_OTHER_TEXT_KEYS),
        *(tag for tag in all_tags if tag not in stored_tags),
    ]
    return Text(
        Kind.NOTES,
        (*(Passage(None, text) for text in other_texts), *chapters),
        Details(next(iter(titles), None), next(iter(descriptions), None), stored_tags or None),
    )


def parse_info(content: bytes) -> Text:
    """Return the details, passages and chapters in the `content` of an .info.json file."""
    if len(content) > MAX_INFO_BYTES:
        raise LimitError(f"An {INFO_SUFFIX} file may have at most {MAX_INFO_BYTES:,} bytes.")
    try:
        info = json.loads(decode_text(content, "The file"), parse_int=float)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The file is not valid JSON: {error}.") from error
    if not isinstance(info, dict):
        raise InvalidInputError("The file is not a JSON object in yt-dlp's format.")
    chapters = []
    for chapter in entries if isinstance(entries := info.get("chapters"), list) else ():
        match chapter:
            case {"start_time": float(start_s), "title": str(title)} if 0 <= start_s < math.inf:
                chapters.append(Passage(start_s, title))
            case {"title": str(title)}:
                chapters.append(Passage(parse_timestamp(str(chapter.get("start_time"))), title))
    return parse_tags(info, chapters)
