"""The files of one file system, deleted ones included, through The Sleuth Kit (TSK)."""

import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import pytsk3

from roomtrace import Member, Origin, Unreadable
from roomtrace_plugins.sources.disks.extent_set import ExtentSet
from roomtrace_plugins.sources.streams import ReadAt, open_stream, read_range, slice_reader

DIRECTORY_TYPES = (pytsk3.TSK_FS_META_TYPE_DIR, pytsk3.TSK_FS_META_TYPE_VIRT_DIR)
DATA_ATTRIBUTE_TYPES = (
    pytsk3.TSK_FS_ATTR_TYPE_DEFAULT,
    pytsk3.TSK_FS_ATTR_TYPE_NTFS_DATA,
    pytsk3.TSK_FS_ATTR_TYPE_HFS_DATA,
)
SPARSE_RUN_FLAGS = pytsk3.TSK_FS_ATTR_RUN_FLAG_FILLER | pytsk3.TSK_FS_ATTR_RUN_FLAG_SPARSE
FAT_TYPES = (pytsk3.TSK_FS_TYPE_FAT12, pytsk3.TSK_FS_TYPE_FAT16, pytsk3.TSK_FS_TYPE_FAT32, pytsk3.TSK_FS_TYPE_EXFAT)
NTFS_METADATA_INODE_COUNT = 24
METADATA_PATH = re.compile(r"(partition\d+/)?\$(ALLOC_BITMAP|UPCASE_TABLE|Extend/\$(?!Deleted/).*)")

REALLOCATED_REASON = "was deleted, and its inode or first cluster now belongs to another file: only its name is left"
UNMAPPED_REASON = (
    "was deleted, and the file system no longer records where its data lay. "
    "If it is a picture, it may be among those carved from unallocated space"
)
DAMAGED_ENTRY_REASON = "its entry in the file system is damaged"

DAMAGED_DATA_REASON = "part of it cannot be read: its disk image is truncated or damaged"


class DirectoryEntry(NamedTuple):
    path: str
    inode: int
    deleted: bool  # Its name or its inode is unallocated.
    reallocated: bool  # Its name is unallocated, but its inode is in use.


class TskImage(pytsk3.Img_Info):  # type: ignore[misc]
    """A medium for TSK, which may fill a short read with zeros and report success."""

    def __init__(self, read_at: ReadAt, size: int) -> None:
        self._read_at, self._size = slice_reader(read_at, 0, size), size
        self.has_gaps = False  # Whether any read so far has met a damaged or missing part.
        super().__init__(url="", type=pytsk3.TSK_IMG_TYPE_EXTERNAL)

    def read(self, offset: int, count: int) -> bytes:
        data = read_range(self._read_at, offset, count)
        self.has_gaps |= len(data) < min(count, self._size - offset)
        return data

    def get_size(self) -> int:
        return self._size


class FileSystem:
    """A member's key is `volume offset.inode.attribute type.attribute id.size.entry index`."""

    def __init__(self, image: TskImage, offset: int) -> None:
        self._image, self._tsk, self._offset = image, pytsk3.FS_Info(image, offset), offset
        self._block_size: int = self._tsk.info.block_size
        self.size: int = self._tsk.info.block_count * self._block_size
        self.error_messages: list[str] = []
        self.deleted_sizes: dict[int, int] = {}  # The size of each listed deleted file, by its offset in the image.

    def list_members(self, partition: int | None, listed_extents: ExtentSet) -> Iterator[Member]:
        """Yield every file, and add the data of the allocated ones, without their slack, to `listed_extents`.

        Allocated files come first, because their blocks show which deleted files have been overwritten.
        """
        allocated_extents, deleted_entries = ExtentSet(), []
        for index, (entry, file) in enumerate(self._walk_directories(f"partition{partition}/" if partition else "")):
            if not entry.deleted:
                runs = list(self._iter_runs(file))
                allocated_extents.add_ranges((start, end) for start, _, end in runs)
                listed_extents.add_ranges((start, data_end) for start, data_end, _ in runs)
            if not self._is_evidence(entry, file):
                continue
            if entry.deleted:
                deleted_entries.append((index, entry))
            else:
                yield from self._list_streams(index, entry, file, Origin(partition, entry.inode, deleted=False))
        for index, entry in deleted_entries:
            yield from self._list_deleted(index, entry, partition, allocated_extents)

    def open_attribute(self, inode: int, attribute_type: int, attribute_id: int, size: int) -> IO[bytes]:
        if (file := self._open_inode(inode)) is None:
            raise Unreadable(DAMAGED_ENTRY_REASON)

        def read_at(offset: int, count: int) -> bytes:
            try:
                data: bytes = file.read_random(offset, count, attribute_type, attribute_id)
            except OSError as error:
                raise Unreadable(DAMAGED_DATA_REASON) from error
            if self._image.has_gaps:
                data = data[: self._count_readable_bytes(file, attribute_id, offset, count)]
            if not data and offset == 0:
                raise Unreadable(DAMAGED_DATA_REASON)
            return data

        return open_stream(read_at, size)

    def _count_readable_bytes(self, file: Any, attribute_id: int, offset: int, count: int) -> int:
        """Return how many of an attribute's `count` bytes from `offset` lie before the first gap in the image."""
        for attribute in file:
            for run in attribute if attribute.info.id == attribute_id else ():
                run_start = run.offset * self._block_size
                start, end = max(offset, run_start), min(offset + count, run_start + run.len * self._block_size)
                if start < end and not int(run.flags) & SPARSE_RUN_FLAGS:
                    position = self._offset + run.addr * self._block_size + start - run_start
                    if (readable_end := start + len(self._image.read(position, end - start))) < end:
                        return int(readable_end - offset)
        return count

    def _walk_directories(self, prefix: str) -> Iterator[tuple[DirectoryEntry, Any]]:
        """Yield every entry but deleted directories. $OrphanFiles, where TSK puts nameless files, is walked last."""
        root_inode = self._tsk.info.root_inum
        directories, visited_inodes = [DirectoryEntry(prefix, root_inode, False, False)], {root_inode}
        for directory in directories:
            try:
                files = self._tsk.open_dir(inode=directory.inode)
            except OSError:
                if not directory.deleted:
                    self.error_messages.append(f"the directory /{directory.path} is damaged")
                continue
            for file in files:
                name, meta = file.info.name, file.info.meta
                if name.name in (b".", b".."):
                    continue
                is_unlinked = directory.deleted or bool(int(name.flags) & pytsk3.TSK_FS_NAME_FLAG_UNALLOC)
                is_reused = False
                if meta is None and (record := self._open_inode(name.meta_addr)):
                    # NTFS increments a record's sequence number when it frees it, and TSK then detaches the name.
                    meta = record.info.meta
                    is_unlinked, is_reused = True, meta.seq > name.meta_seq + 1
                is_in_use = is_reused or (meta is not None and bool(int(meta.flags) & pytsk3.TSK_FS_META_FLAG_ALLOC))
                path = directory.path + name.name.decode("utf-8", "surrogateescape")
                is_deleted = is_unlinked or (meta is not None and not is_in_use)
                entry = DirectoryEntry(path, name.meta_addr, is_deleted, is_unlinked and is_in_use)
                is_directory = meta is not None and meta.type in DIRECTORY_TYPES
                if is_directory and not entry.reallocated and entry.inode not in visited_inodes:
                    visited_inodes.add(entry.inode)
                    directories.append(entry._replace(path=f"{path}/"))
                if not (entry.deleted and (name.type == pytsk3.TSK_FS_NAME_TYPE_DIR or is_directory)):
                    yield entry, file

    def _is_evidence(self, entry: DirectoryEntry, file: Any) -> bool:
        """Return False for a directory and for the file system's own metadata files."""
        if self._tsk.info.ftype == pytsk3.TSK_FS_TYPE_NTFS and entry.inode < NTFS_METADATA_INODE_COUNT:
            return False
        if METADATA_PATH.fullmatch(entry.path):
            return False
        if self._tsk.info.ftype == pytsk3.TSK_FS_TYPE_ISO9660 and entry.deleted:
            record = self._open_inode(entry.inode)  # TSK invents an orphan for an empty file that two trees list.
            return bool(record and record.info.meta.size)
        return file.info.meta is None or file.info.meta.type not in (*DIRECTORY_TYPES, pytsk3.TSK_FS_META_TYPE_VIRT)

    def _list_streams(self, index: int, entry: DirectoryEntry, file: Any, origin: Origin) -> Iterator[Member]:
        """Yield a file's data and, on NTFS, its alternate data streams."""
        meta = file.info.meta
        if meta is None:
            yield self._build_skipped_member(index, entry, origin, DAMAGED_ENTRY_REASON)
        elif meta.type != pytsk3.TSK_FS_META_TYPE_REG:
            yield self._build_skipped_member(index, entry, origin, "is a link, a device or a pipe, not a file")
        elif streams := [attribute.info for attribute in file if attribute.info.type in DATA_ATTRIBUTE_TYPES]:
            for stream in streams:
                name = f":{stream.name.decode('utf-8', 'surrogateescape')}" if stream.name else ""
                key = f"{self._offset}.{entry.inode}.{int(stream.type)}.{stream.id}.{stream.size}.{index}"
                yield Member(entry.path + name, key, stream.size, origin)
        else:
            yield self._build_skipped_member(index, entry, origin, "has no data")

    def _list_deleted(
        self,
        index: int,
        entry: DirectoryEntry,
        partition: int | None,
        allocated_extents: ExtentSet,
    ) -> Iterator[Member]:
        file = None if entry.reallocated else self._open_inode(entry.inode)
        if file is None or not file.info.meta.size:
            origin = Origin(partition, entry.inode, deleted=True, reallocated=entry.reallocated)
            reason = REALLOCATED_REASON if entry.reallocated else UNMAPPED_REASON
            yield self._build_skipped_member(index, entry, origin, reason)
            return
        runs = list(self._iter_runs(file))
        ranges = [(start, end) for start, _, end in runs]
        if self._tsk.info.ftype in FAT_TYPES:
            # FAT keeps only a deleted file's first cluster. TSK gives no runs if that is in use, and skips later ones.
            if not runs:
                origin = Origin(partition, entry.inode, deleted=True, reallocated=True)
                yield self._build_skipped_member(index, entry, origin, REALLOCATED_REASON)
                return
            ranges = [(ranges[0][0], ranges[-1][1])]
        is_reallocated = allocated_extents.has_overlap(ranges)
        origin = Origin(partition, entry.inode, deleted=True, reallocated=is_reallocated)
        if runs and not is_reallocated:
            self.deleted_sizes[runs[0][0]] = file.info.meta.size
        yield from self._list_streams(index, entry, file, origin)

    def _build_skipped_member(self, index: int, entry: DirectoryEntry, origin: Origin, reason: str) -> Member:
        return Member(entry.path, f"{self._offset}.listed.{index}", 0, origin, reason)

    def _open_inode(self, inode: int) -> Any:
        try:
            return self._tsk.open_meta(inode)
        except OSError:
            return None

    def _iter_runs(self, file: Any) -> Iterator[tuple[int, int, int]]:
        """Yield each run's start, the end of the file's data in it, and its end, as offsets in the image."""
        for attribute in file:
            for run in attribute:
                if run.len and not int(run.flags) & SPARSE_RUN_FLAGS:
                    start, size = self._offset + run.addr * self._block_size, run.len * self._block_size
                    data_size = min(size, attribute.info.size - run.offset * self._block_size)
                    yield start, start + data_size, start + size
