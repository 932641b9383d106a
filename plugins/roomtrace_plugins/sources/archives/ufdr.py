"""Cellebrite UFDR: a ZIP archive whose report.xml gives each file's device path, deleted flag and MD5."""

import re
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from roomtrace import Member, Unreadable
from roomtrace_plugins.sources.archives.ufdr_report import TaggedFileParser
from roomtrace_plugins.sources.archives.zip import ZipArchive
from roomtrace_plugins.sources.archives.zip_records import ZipEntry

REPORT_NAME = "report.xml"
REPORT_ROOT = re.compile(rb"<(\w+:)?(project|taggedFiles)\b")
MAX_REPORT_BYTES, MAX_REPORT_RATIO = 1 << 24, 200  # A report that exceeds both is treated as a decompression bomb.
ABSENT_REASON = f"is listed in {REPORT_NAME}, but the extraction does not hold it. Export it from the full extraction"


class ZipOrUfdrArchive(ZipArchive):
    """Only the central directory distinguishes the two, and only the process that lists the members reads it."""

    @property
    def format(self) -> str:  # type: ignore[override]
        return "ufdr" if self._report_entry else "zip"

    def members(self) -> Iterator[Member]:
        if (report := self._report_entry) is None:
            yield from super().members()
            return
        parser, report_error = TaggedFileParser(), None
        try:
            if report.size > max(MAX_REPORT_BYTES, MAX_REPORT_RATIO * report.compressed_size):
                raise Unreadable(f"it expands more than {MAX_REPORT_RATIO} times")
            parser.parse_report(self.open(report.key))
        except Unreadable as error:
            report_error = error

        # An extraction stores identical files once. The other copies name the same member, or none that exists.
        origins = parser.origins
        stored_paths = {entry.name.lstrip("/").lower() for entry in self._iter_entries()}
        paths_by_md5 = {
            origin.recorded_md5: path
            for path in sorted(stored_paths & origins.keys(), reverse=True)
            for origin in origins[path]
            if origin.recorded_md5
        }
        absent_files = []
        for path in [path for path in origins if path not in stored_paths]:
            for origin in origins.pop(path):
                if origin.recorded_md5 in paths_by_md5:
                    origins[paths_by_md5[origin.recorded_md5]].append(origin)
                else:
                    absent_files.append(((origin.device_path or path).lstrip("/") or "unnamed", origin))

        for index, (path, origin) in enumerate(absent_files):
            yield Member(path, f"absent.{index}", 0, origin, ABSENT_REASON)
        for member in super().members():
            for index, origin in enumerate(origins.pop(member.path.lower(), [member.origin])):
                yield replace(member, key=f"{member.key}.{index}", origin=origin)
        if report_error:
            raise Unreadable(
                f"its {REPORT_NAME} cannot be read ({report_error}). Its files were examined, but device paths, "
                "deleted flags and recorded hashes may be missing. Export the UFDR again"
            )

    def list_unsearched_areas(self) -> Iterator[str]:
        if self._report_entry:
            yield "Whatever was on the phone but was not exported into the UFDR."

    @cached_property
    def _report_entry(self) -> ZipEntry | None:
        for entry in self._iter_entries():
            if entry.name.lower() == REPORT_NAME:
                try:
                    return entry if REPORT_ROOT.search(self.open(entry.key).read(4096)) else None
                except Unreadable:
                    return None  # The item of report.xml gives the cause.
        return None
