"""MIME files: e-mail messages (EML, EMLX), mailboxes (mbox) and saved web pages (MHTML)."""

import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.errors import MessageError
from email.message import Message
from functools import lru_cache
from io import BytesIO
from mimetypes import MimeTypes
from typing import IO
from urllib.parse import unquote

from roomtrace import Container, Content, Member, Origin, Unreadable
from roomtrace_plugins.sources.embedded.carver import carve_pictures
from roomtrace_plugins.sources.signatures import MAIL_HEADERS, detect_embedded_suffix
from roomtrace_plugins.sources.streams import CHUNK_BYTES, Extent, read_range, slice_stream

MAX_MESSAGE_BYTES = 1 << 28
MAX_NAME_CHARACTERS = 200
# A body line may also start with "From ", but no header follows it.
MBOX_SEPARATOR = re.compile(rb"\n(?=From [^\n]{,998}\n[!-9;-~]{1,76}:)")
MAX_SEPARATOR_BYTES = 1100
MHTML_HEADER = re.compile(rb"^(?:From: [\"<]*Saved by|Snapshot-Content-Location:)", re.IGNORECASE | re.MULTILINE)
MIME_SUFFIXES = MimeTypes().types_map_inv[True]  # Python's own table: the machine's would vary between workers.


class _Part(Message):
    def get_content_type(self) -> str:
        """Treat an encoded attached message as a plain file: the parser would take its Base64 text for the message."""
        content_type = super().get_content_type()
        is_encoded = str(self.get("Content-Transfer-Encoding")).strip().lower() in ("base64", "quoted-printable")
        return "application/octet-stream" if is_encoded and content_type.startswith("message/") else content_type


class MailFile(Container):
    """A member's key is `offset.size.part`: its message's byte range, and its part number as IMAP counts it."""

    def __init__(self, content: Content, format: str) -> None:
        is_page = content.name.lower().endswith((".mht", ".mhtml")) or MHTML_HEADER.search(content.head)
        self.format = "mhtml" if is_page and format == "eml" else format
        self._read_at, self._size = slice_stream(content.stream, content.size), content.size
        self._read_parts = lru_cache(1)(self._parse_parts)  # Consecutive members are usually in one message.

    def members(self) -> Iterator[Member]:
        is_mailbox = self.format == "mbox"
        for number, (offset, size) in enumerate(self._find_messages() if is_mailbox else [(0, self._size)], 1):
            directory = f"message{number}/" if is_mailbox else ""
            message_location = f"message {number} (byte offset {offset}), " if is_mailbox else ""
            try:
                parts = self._read_parts(offset, size)
            except Unreadable as error:
                if not is_mailbox:
                    raise
                origin = Origin(location=message_location.rstrip(", "))
                path, key = directory.rstrip("/"), f"{offset}.{size}.0"
                yield Member(path, key, 0, origin, failure_reason=str(error), reason_code=error.reason_code)
                continue
            paths = set()
            for part_number, (name, data) in parts.items():
                path = f"part{part_number}/{name}" if name in paths else name
                paths.add(name)
                origin = Origin(location=f"{message_location}part {part_number}")
                yield Member(directory + path, f"{offset}.{size}.{part_number}", len(data), origin)

    def open(self, key: str) -> IO[bytes]:
        offset, size, part_number = key.split(".", 2)
        if (part := self._read_parts(int(offset), int(size)).get(part_number)) is None:
            raise Unreadable(f"its message has no part {part_number}")
        return BytesIO(part[1])

    def close(self) -> None:
        self._read_parts.cache_clear()

    def _find_messages(self) -> Iterator[Extent]:
        start = 0
        for offset in range(0, self._size, CHUNK_BYTES):
            for match in MBOX_SEPARATOR.finditer(self._read_at(offset, CHUNK_BYTES + MAX_SEPARATOR_BYTES)):
                if match.start() < CHUNK_BYTES:
                    yield start, offset + match.end() - start
                    start = offset + match.end()
        yield start, self._size - start

    def _parse_parts(self, offset: int, size: int) -> dict[str, tuple[str, bytes]]:
        """Return the name and data, by part number, of each attachment and of each body that embeds a picture."""
        if size > MAX_MESSAGE_BYTES:
            raise Unreadable(
                f"is a message of {size:,} bytes, past the limit of {MAX_MESSAGE_BYTES >> 20} MiB. "
                "Save its attachments and run again on them",
                reason_code="limit",
            )
        data = read_range(self._read_at, offset, size)
        start = match.start("headers") if (match := MAIL_HEADERS.match(data, 0, 4096)) else 0
        parts = {}
        try:
            for part_number, part in _walk_message(message_from_bytes(data[start:], _Part), ""):
                payload = part.get_payload(decode=True)
                if not (isinstance(payload, bytes) and payload):
                    continue
                name = _get_filename(part)
                is_body = part.get_content_maintype() == "text" and not name
                if not is_body or _contains_picture(payload):
                    parts[part_number] = name or _build_filename(part, part_number, payload), payload
        except RecursionError as error:
            raise Unreadable("is a message whose parts are nested too deeply to parse") from error
        except (MessageError, ValueError, LookupError, TypeError) as error:
            raise Unreadable(f"is a message whose headers are damaged ({error})") from error
        return parts


def _walk_message(message: Message, prefix: str) -> Iterator[tuple[str, Message]]:
    """Yield the leaf parts with their numbers (RFC 9051, section 6.4.5), those of forwarded messages included."""
    is_multipart = message.is_multipart() and message.get_content_maintype() == "multipart"
    for number, part in enumerate(message.get_payload() if is_multipart else [message], 1):
        assert isinstance(part, Message)
        if not part.is_multipart():
            yield f"{prefix}{number}", part
        elif part.get_content_maintype() == "multipart":
            yield from _walk_message(part, f"{prefix}{number}.")
        elif isinstance(forwarded := part.get_payload(0), Message):
            yield from _walk_message(forwarded, f"{prefix}{number}.")


def _contains_picture(payload: bytes) -> bool:
    return any(carve_pictures(slice_stream(BytesIO(payload), len(payload)), 0, len(payload)))


def _get_filename(part: Message) -> str:
    """Return the stated file name without its directory, or "" if there is none."""
    if not (part.get("Content-Disposition") or part.get_param("name")):
        return ""
    # The modern policy decodes RFC 2047, RFC 2231 and raw UTF-8, but is too slow to parse every header with.
    headers = policy.default.message_factory(policy.default)  # type: ignore[misc]
    for name, value in part.raw_items():
        if name.lower() in ("content-disposition", "content-type"):
            headers.set_raw(name, value)
    try:
        return _strip_directory(headers.get_filename() or "")
    except MessageError, ValueError, LookupError, AttributeError:
        return ""


def _build_filename(part: Message, part_number: str, payload: bytes) -> str:
    """Name a part after its URL, as in MHTML, or else after its number."""
    url = str(part.get("Content-Location", "")).partition("?")[0]
    suffix = detect_embedded_suffix(payload[:4096]) or MIME_SUFFIXES.get(part.get_content_type(), [""])[0]
    return _strip_directory(unquote(url)) or f"part{part_number}{suffix}"


def _strip_directory(name: str) -> str:
    return re.split(r"[/\\]", name)[-1].strip()[-MAX_NAME_CHARACTERS:]
