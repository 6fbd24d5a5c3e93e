"""A multipart parser that streams the `file` part to disk.

Starlette's parser has no size limit for files, and spools them to anonymous temporary files,
which would have to be copied for a worker process to read them.
"""

from collections.abc import Callable

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from cliptrace.core.errors import InvalidInputError, LimitError
from cliptrace.core.names import MAX_NAME_CHARS, escape_for_storage

# The other parts are held in memory, so their total size and their number are limited.
MAX_FIELD_BYTES = 1 << 20
MAX_PARTS = 256


class FormReader:
    """Parses a body incrementally. The file goes to `write_file`, and other parts to `fields`."""

    def __init__(self, content_type: str, write_file: Callable[[memoryview], None]) -> None:
        media_type, options = parse_options_header(content_type)
        if media_type.lower() != b"multipart/form-data" or not options.get(b"boundary"):
            raise InvalidInputError("Send multipart/form-data, with the media in the field `file`.")
        self.fields: list[tuple[str, bytearray]] = []
        self._write_file = write_file
        self._file_name: str | None = None
        self._is_file_part = False
        self._field_bytes = 0
        self._header_name = bytearray()
        self._header_value = bytearray()
        self._disposition = b""
        self._is_complete = False
        try:
            self._parser = MultipartParser(
                options[b"boundary"],
                {
                    "on_header_field": self._extend_header_name,
                    "on_header_value": self._extend_header_value,
                    "on_header_end": self._end_header,
                    "on_headers_finished": self._begin_part,
                    "on_part_data": self._receive_part_data,
                    "on_end": self._end_form,
                },
            )
        except FormParserError as error:
            raise InvalidInputError("The multipart boundary is not valid.") from error

    def feed_bytes(self, data: bytes) -> None:
        """Parse the next chunk of the body."""
        try:
            self._parser.write(data)
        except FormParserError as error:
            raise InvalidInputError("The body is not valid multipart/form-data.") from error

    def finish_parsing(self) -> str:
        """Return the file's name. Raise `InvalidInputError` if the form is incomplete."""
        if not self._is_complete:
            raise InvalidInputError("The form ends before its closing boundary.")
        if self._file_name is None:
            raise InvalidInputError("The form has no field `file`.")
        return self._file_name

    def _extend_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name.extend(data[start:end])

    def _extend_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value.extend(data[start:end])

    def _end_header(self) -> None:
        """Keep the header's value if it is the Content-Disposition, and clear the buffers."""
        if self._header_name.lower() == b"content-disposition":
            self._disposition = bytes(self._header_value)
        self._header_name.clear()
        self._header_value.clear()

    def _begin_part(self) -> None:
        """Start the file or a new field, according to the part's Content-Disposition."""
        _, options = parse_options_header(self._disposition)
        self._disposition = b""
        name = options.get(b"name", b"").decode(errors="replace")
        self._is_file_part = name == "file"
        if not self._is_file_part:
            self.fields.append((name, bytearray()))
            if len(self.fields) > MAX_PARTS:
                raise LimitError(f"The form exceeds the limit of {MAX_PARTS} fields.")
        elif self._file_name is None:
            self._file_name = _parse_file_name(options.get(b"filename", b""))
        else:
            raise InvalidInputError("The form has more than one `file`. Send one per request.")

    def _receive_part_data(self, data: bytes, start: int, end: int) -> None:
        """Append `data[start:end]` to the file or to the current field."""
        if self._is_file_part:
            self._write_file(memoryview(data)[start:end])
            return
        self._field_bytes += end - start
        if self._field_bytes > MAX_FIELD_BYTES:
            raise LimitError(f"The form's fields exceed the limit of {MAX_FIELD_BYTES:,} bytes.")
        self.fields[-1][1].extend(data[start:end])

    def _end_form(self) -> None:
        self._is_complete = True


def _parse_file_name(raw_name: bytes) -> str:
    """Return a display name without the client's directories. It is never used as a path."""
    name = (
        escape_for_storage(raw_name.decode(errors="replace")).replace("\\", "/").rpartition("/")[2]
    )
    return name[-MAX_NAME_CHARS:] or "upload"
