"""A streaming parser of `taggedFiles/file` in a UFDR's report.xml."""

import re
from collections import defaultdict
from io import TextIOWrapper
from typing import IO
from xml.parsers import expat

from roomtrace import Origin, Unreadable

CHUNK_CHARACTERS = 1 << 20
MAX_REFERENCE_CHARACTERS = 16
MAX_VALUE_CHARACTERS = 1 << 15
DELETED_VALUES = {"deleted": True, "true": True, "intact": False, "false": False}

# Phones have file names with characters that XML 1.0 forbids, and the report holds them raw or as references. expat
# would stop at the first, so each is replaced by a placeholder: a private-use character, its code point, a semicolon.
PLACEHOLDER_PREFIX = "\U0010fffd"
PLACEHOLDER = re.compile(PLACEHOLDER_PREFIX + r"(\d+);")
FORBIDDEN_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff\U0010fffd]")
CHARACTER_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,10}));")


class TaggedFileParser:
    def __init__(self) -> None:
        self.origins: defaultdict[str, list[Origin]] = defaultdict(list)  # By member path, in lower case.
        self._open_files: list[dict[str, str]] = []  # The attributes and items of the open `file` elements.
        self._item_name: str | None = None
        self._is_finished = False

    def parse_report(self, stream: IO[bytes]) -> None:
        """Fill `origins`, and stop before the chats and calls that make up most of a report.

        Raises `Unreadable` for malformed XML. The files before the error are kept.
        """
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._handle_start, self._handle_end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._handle_text, self._reject_doctype
        report, remainder = TextIOWrapper(stream, "utf-8-sig", "surrogateescape"), ""
        while not self._is_finished:
            chunk = report.read(CHUNK_CHARACTERS)
            text, remainder = remainder + chunk, ""
            if chunk and (start := text.rfind("&", -MAX_REFERENCE_CHARACTERS)) >= 0:  # A reference may be incomplete.
                text, remainder = text[:start], text[start:]
            try:
                parser.Parse(_insert_placeholders(text), not chunk)
            except expat.ExpatError as error:
                if not self._is_finished:
                    raise Unreadable(str(error)) from error
            self._is_finished |= not chunk

    def _reject_doctype(self, *_: object) -> None:
        raise Unreadable("it declares a document type, whose entities could expand without limit or name other files")

    def _handle_start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "file" and not self._is_finished:
            self._open_files.append(attributes)
            self._item_name = None
        elif tag == "item" and self._open_files and attributes.get("name") in ("Local Path", "MD5"):
            self._item_name = attributes["name"]
            self._open_files[-1][self._item_name] = ""

    def _handle_text(self, text: str) -> None:
        if self._item_name:
            fields = self._open_files[-1]
            fields[self._item_name] = (fields[self._item_name] + text)[:MAX_VALUE_CHARACTERS]

    def _handle_end(self, tag: str) -> None:
        tag, self._item_name = tag.rpartition(":")[2], None
        self._is_finished |= tag == "taggedFiles"
        if tag == "file" and self._open_files:
            fields = self._open_files.pop()
            md5 = fields.get("MD5", "").strip().lower()
            origin = Origin(
                deleted=DELETED_VALUES.get(fields.get("deleted", "").lower()),
                device_path=_restore_characters(fields["path"]) if "path" in fields else None,
                recorded_md5=md5 if re.fullmatch("[0-9a-f]{32}", md5) else None,
            )
            member_path = _restore_characters(fields.get("Local Path", "").strip())
            self.origins[member_path.replace("\\", "/").lstrip("/").lower()].append(origin)


def _insert_placeholders(text: str) -> str:
    text = FORBIDDEN_CHARACTER.sub(lambda match: f"{PLACEHOLDER_PREFIX}{ord(match[0])};", text)
    return CHARACTER_REFERENCE.sub(_replace_reference, text)


def _replace_reference(match: re.Match[str]) -> str:
    code_point = int(match[1], 16) if match[1] else int(match[2])
    if code_point > 0x10FFFF:
        return "\N{REPLACEMENT CHARACTER}"
    return f"{PLACEHOLDER_PREFIX}{code_point};" if FORBIDDEN_CHARACTER.match(chr(code_point)) else match[0]


def _restore_characters(text: str) -> str:
    """Undo `_insert_placeholders`, and join UTF-16 surrogate pairs that were written as two references."""
    text = PLACEHOLDER.sub(lambda match: chr(int(match[1])), text)
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
