"""Directories of photographs that the examiner took on a visit."""

from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from roomtrace import (
    Record,
    RoomtraceError,
    Unreadable,
    Unsupported,
    compute_sha256,
    decode_frame,
    escape_surrogates,
    open_path,
)
from roomtrace_integrations.review import image_encoding
from roomtrace_integrations.review.photograph import THUMBNAIL_SIDE, Photograph

MAX_VISIT_FILES = 2000


class VisitFile(NamedTuple):
    photograph: Photograph
    path: Path
    thumbnail: bytes  # A JPEG.


class Visit(Record, frozen=True):
    photographs: list[Photograph]
    unreadable: list[str]  # A path and a cause for each picture that cannot be decoded.


class VisitStore:
    def __init__(self, evidence_hashes: Container[str]) -> None:
        """A visit file whose SHA-256 is in `evidence_hashes` is evidence, so it is sensitive."""
        self._evidence_hashes = evidence_hashes
        self.files: dict[str, VisitFile] = {}  # By SHA-256, of every directory that was opened.

    def open_directory(self, directory: Path) -> Visit:
        """List the pictures in `directory` and below it, or raise `RoomtraceError` if there are none."""
        directory, visit = directory.absolute(), Visit([], [])
        for path in list_visit_files(directory):
            relative_path = escape_surrogates(path.relative_to(directory).as_posix())
            try:
                photograph = self._load_file(directory, path, relative_path)
            except Unsupported as error:
                if error.format_name:
                    visit.unreadable.append(f"{relative_path} ({error})")
            except (Unreadable, OSError) as error:
                visit.unreadable.append(f"{relative_path} ({error})")
            else:
                if all(listed.sha256 != photograph.sha256 for listed in visit.photographs):
                    visit.photographs.append(photograph)
        if not visit.photographs:
            raise RoomtraceError(" ".join([f"{directory} holds no readable photograph.", *visit.unreadable[:3]]))
        return visit

    def _load_file(self, directory: Path, path: Path, relative_path: str) -> Photograph:
        with open_path(path) as content:
            image = decode_frame(content, THUMBNAIL_SIDE, None).image
        sha256 = compute_sha256(path)
        is_evidence = sha256 in self._evidence_hashes
        photograph = Photograph(sha256, "visit", relative_path, is_evidence, escape_surrogates(str(directory)))
        thumbnail = image_encoding.encode_jpeg(image_encoding.blur_image(image) if is_evidence else image)
        self.files[sha256] = VisitFile(photograph, path, thumbnail)
        return photograph


def list_visit_files(directory: Path) -> list[Path]:
    """Return the sorted files below `directory`, without hidden ones. Raises `RoomtraceError` past the limit."""
    if not directory.is_dir():
        raise RoomtraceError(f"{directory} is not a directory. Give the one that holds the visit's photographs.")
    paths = []
    for parent, directory_names, file_names in directory.walk():
        directory_names[:] = [name for name in directory_names if not name.startswith(".")]
        paths += [parent / name for name in file_names if not name.startswith(".") and (parent / name).is_file()]
        if len(paths) > MAX_VISIT_FILES:
            raise RoomtraceError(f"{directory} holds more than {MAX_VISIT_FILES:,} files. Give one visit's directory.")
    return sorted(paths)
