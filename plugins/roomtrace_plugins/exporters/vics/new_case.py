"""A VICS 2.0 case for evidence that did not come from a VICS document.

It holds no files and no `RelativeFilePath`: the receiving tool matches its own copies by hash.
"""

import uuid
from pathlib import PureWindowsPath

from roomtrace import Item
from roomtrace.custody import Dossier
from roomtrace_plugins.exporters.vics.annotation import Annotation, JsonObject

CONTEXT = {"@odata.context": "http://github.com/VICSDATAMODEL/ProjectVic/DataModels/2.0.xml/Default/$metadata#Cases"}


class NewCaseBuilder:
    def __init__(self, dossier: Dossier) -> None:
        self._dossier = dossier
        self._media: dict[str, tuple[JsonObject, Annotation]] = {}  # By SHA-256.

    @property
    def media_count(self) -> int:
        return len(self._media)

    def add_item(self, item: Item) -> Annotation:
        """Add `item` as a `MediaFiles` entry of the record for its bytes, and return that record's annotation."""
        assert item.hashes
        md5, origin = item.hashes.md5.upper(), item.origin
        if item.hashes.sha256 not in self._media:
            new_record = {
                "MediaID": len(self._media) + 1,
                "MD5": md5,
                "SHA1": item.hashes.sha1.upper(),
                "MediaSize": item.size,
                "Category": None,
                "AlternativeHashes": [{"MD5": md5, "HashName": "SHA256", "HashValue": item.hashes.sha256.upper()}],
                "MediaFiles": [],
            }
            self._media[item.hashes.sha256] = new_record, Annotation()
        record, annotation = self._media[item.hashes.sha256]
        source_name = PureWindowsPath(self._dossier.report.head.run.sources[item.source]).name  # Splits on / and \.
        media_file = {
            "MD5": md5,
            "FileName": item.path.rpartition("/")[2],
            "FilePath": origin.device_path or item.path,
            "SourceID": origin.source_id or source_name,
            "Deleted": origin.deleted,
            "Unallocated": origin.unallocated,
        }
        if item.containers:
            parent = item.containers[-1]
            media_file["ParentMD5"], media_file["ParentFilePath"] = parent.hashes.md5.upper(), parent.path
            media_file["ParentFileName"] = parent.path.rpartition("/")[2]
        record["MediaFiles"].append(_drop_nulls(media_file))
        return annotation

    def build_case(self) -> JsonObject:
        case, custody = self._dossier.report.head.case, self._dossier.custody
        fields = {
            "CaseID": str(uuid.UUID(custody.report_sha256[:32], version=4)),
            "CaseNumber": case.number,
            "ContactOrganization": case.organisation,
            "SourceApplicationName": "Roomtrace",
            "SourceApplicationVersion": custody.entries[0].version,
            "TotalMediaFiles": len(self._media),
            "Media": [annotation.apply_to(record) for record, annotation in self._media.values()],
        }
        return _drop_nulls(fields)


def _drop_nulls(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}
