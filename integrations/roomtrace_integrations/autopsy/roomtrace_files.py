"""Reads the files of a case, and decides which of them are sent to the worker."""

from __future__ import unicode_literals

import re

import jarray
from java.lang import String
from java.util import Arrays, Base64
from org.sleuthkit.datamodel import TskData
from roomtrace_common import ALL_EXCEPTIONS, log_exception
from roomtrace_job import PIECE_BYTES, FileReadError

HEADER_BYTES = 4096
FileType = TskData.TSK_DB_FILES_TYPE_ENUM
UNALLOCATED_REASON = "Unallocated or unused blocks (what Autopsy carved from them was searched)"
REASONS_BY_FILE_TYPE = {
    FileType.SLACK: "Slack space",
    FileType.UNALLOC_BLOCKS: UNALLOCATED_REASON,
    FileType.UNUSED_BLOCKS: UNALLOCATED_REASON,
}
KNOWN_REASON = "Files that a hash set knows to be harmless"
NOT_MEDIA_REASON = (
    "Files that are neither picture nor video, archives included (what Autopsy extracted from them was searched)"
)
HEIC_COPY_REASON = "JPEG copies that Autopsy made of HEIC files (the HEIC files were searched)"
# Autopsy's Picture Analyzer writes its conversions to ModuleOutput/HEIC/<object id of the HEIC file>/.
HEIC_COPY_PATH = re.compile(r"[\\/]HEIC[\\/]([0-9]+)[\\/][^\\/]+$")


class CaseFile(object):
    """An AbstractFile with the interface that `roomtrace_job.Job` requires. `on_item` receives its finding."""

    def __init__(self, database, file, on_item):
        self._database, self._object_id, self._on_item = database, file.getId(), on_item
        self.id, self.size = "%d" % file.getId(), file.getSize()
        self.path = (file.getParentPath() + file.getName()).lstrip("/")
        self.origin = {
            "device_path": file.getUniquePath(),
            "deleted": file.isDirNameFlagSet(TskData.TSK_FS_NAME_FLAG_ENUM.UNALLOC),
            "recorded_md5": file.getMd5Hash() or None,
        }
        if file.getType() == FileType.FS:
            self.origin["inode"] = file.getMetaAddr()

    def read_pieces(self):
        # Opens a new handle: after a restart the file is read again, when Autopsy may be closing the one it passed.
        try:
            file = self._database.getAbstractFileById(self._object_id)
            try:
                buffer, offset = jarray.zeros(min(self.size, PIECE_BYTES), b"b"), 0
                while offset < self.size:
                    byte_count = file.read(buffer, offset, min(len(buffer), self.size - offset))
                    if byte_count <= 0:
                        break
                    offset += byte_count
                    yield Base64.getEncoder().encode(Arrays.copyOf(buffer, byte_count))
            finally:
                file.close()
        except ALL_EXCEPTIONS:
            raise FileReadError(log_exception())

    def on_item(self, item):
        self._on_item(self._object_id, item)


def get_exclusion_reason(file, matches_signature):
    """Return why `file` is not examined, or None if it is. `matches_signature` is that of the Job."""
    if file.getType() in REASONS_BY_FILE_TYPE:
        return REASONS_BY_FILE_TYPE[file.getType()]
    if file.getKnown() == TskData.FileKnown.KNOWN:
        return KNOWN_REASON
    if file.getSize() == 0:
        return "Empty files"
    if (file.getMIMEType() or "").startswith(("image/", "video/")):
        return None
    header = jarray.zeros(min(file.getSize(), HEADER_BYTES), b"b")
    try:
        file.read(header, 0, len(header))
    except ALL_EXCEPTIONS:
        return None  # It may be a picture, so the report must list it as failed.
    return None if matches_signature(String(header, "ISO-8859-1").toString()) else NOT_MEDIA_REASON


def find_heic_original(database, file):
    """Return a new handle of the HEIC file that Autopsy converted into `file`, or None if it is no such copy."""
    path_match = file.getType() == FileType.DERIVED and HEIC_COPY_PATH.search(file.getLocalPath() or "")
    if path_match and int(path_match.group(1)) == file.getParent().getId():
        return database.getAbstractFileById(file.getParent().getId())
    return None


def list_file_ids(database, source):
    """Return the ids of the non-empty regular files that an unfiltered ingest of all of `source` passes to a module."""
    file_types = (FileType.FS, FileType.CARVED, FileType.DERIVED, FileType.LOCAL, FileType.LAYOUT_FILE)
    return database.findAllFileIdsWhere(
        "data_source_obj_id = %d AND size > 0 AND meta_type = %d AND type IN (%s)"
        # Autopsy's scheduler always skips the named streams of NTFS metadata files, such as $BadClus:$Bad.
        " AND NOT (name LIKE '$%%:%%' AND meta_addr < 32)"
        % (
            source.getId(),
            TskData.TSK_FS_META_TYPE_ENUM.TSK_FS_META_TYPE_REG.getValue(),
            ", ".join("%d" % file_type.getFileType() for file_type in file_types),
        )
    )
