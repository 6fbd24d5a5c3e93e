"""Decodes the text files that users supply: subtitles, tables and metadata."""

from cliptrace.core.errors import InvalidInputError

# These give ASCII sequences such as "+AOk-" and "~{" a meaning, so plain text can pass for them.
_EXCLUDED_ENCODINGS = ("utf-7", "hz")


def decode_text(content: bytes, name: str) -> str:
    """Decode `content` in the encoding that chardet detects, without its byte order mark.

    NUL characters, the padding of fixed-width exports and preallocated files, are removed.
    Raises `InvalidInputError`, whose message starts with `name`, for binary or truncated content.
    """
    import chardet  # Imported here to keep it out of every command's start-up.

    unused_eras = chardet.EncodingEra.MAINFRAME | chardet.EncodingEra.LEGACY_REGIONAL
    encoding = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.ALL & ~unused_eras,
        max_bytes=len(content) + 1,
        prefer_superset=True,
        compat_names=False,
        exclude_encodings=_EXCLUDED_ENCODINGS,
        no_match_encoding=None,
    )["encoding"]
    if encoding is None:
        raise InvalidInputError(f"{name} is not text in a known encoding. Save it as UTF-8 text.")
    try:
        return content.decode(encoding).replace("\0", "")
    except UnicodeDecodeError as error:
        raise InvalidInputError(
            f"{name} is not valid {encoding} at byte {error.start:,}: {error.reason}."
        ) from error
