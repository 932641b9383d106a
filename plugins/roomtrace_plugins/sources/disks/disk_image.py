"""Disk images: their partitions, the file systems in them, and their unallocated space."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import IO, NamedTuple

import pytsk3

from roomtrace import Container, Content, Member, Origin, Unreadable
from roomtrace_plugins.sources.disks.extent_set import ExtentSet
from roomtrace_plugins.sources.disks.filesystem import FileSystem, TskImage
from roomtrace_plugins.sources.embedded.carver import MIN_EMBEDDED_BYTES, carve_pictures, open_carved
from roomtrace_plugins.sources.segments import Segments, iter_raw_names
from roomtrace_plugins.sources.signatures import SECTOR_BYTES, VOLUME_HEAD_BYTES
from roomtrace_plugins.sources.streams import ReadAt, read_range, slice_reader
from roomtrace_plugins.sources.unread_formats import EXPORT, detect_unread_format

SECTOR_SIZES = (SECTOR_BYTES, 4096, 2048, 1024)
INCOMPLETE_REASON = "it is truncated, or a segment is missing. Put all its segments into one directory and run again"
UNKNOWN_FORMAT_NAME = "disk image with an unknown file system"


class Volume(NamedTuple):
    partition: int | None  # From 1, in the order on the disk. None for a file system without a partition table.
    offset: int
    size: int


class DiskImage(Container):
    """A medium of `size` bytes that `read_at` decodes from `segments`.

    A member's key is that of `FileSystem`, or a `CarvedPicture.key` such as `range.offset.size`.
    """

    def __init__(self, segments: Segments, read_at: ReadAt, size: int) -> None:
        self._segments, self._size = segments, size
        self._read_at = slice_reader(read_at, 0, size)
        self._image = TskImage(read_at, size)
        self._file_systems: dict[int, FileSystem | None] = {}

    def members(self) -> Iterator[Member]:
        error_messages, allocated_extents = [], ExtentSet()
        for volume in self._volumes:
            if file_system := self._open_file_system(volume.offset):
                yield from file_system.list_members(volume.partition, allocated_extents)
                error_messages += file_system.error_messages
            elif volume.partition:
                name, origin = f"partition{volume.partition}", Origin(partition=volume.partition)
                error = self._build_volume_error(volume)
                yield Member(name, name, 0, origin, str(error), reason_code=error.reason_code)
            else:
                yield from self._carve_volume(volume, allocated_extents)
                raise self._build_volume_error(volume)
            if not self._has_byte(volume.offset + (file_system.size if file_system else volume.size) - 1):
                error_messages.append(INCOMPLETE_REASON)
        for volume in self._cover_medium():
            yield from self._carve_volume(volume, allocated_extents)
        if error_messages:
            raise Unreadable(f"only part of it could be examined: {'; '.join(dict.fromkeys(error_messages))}")

    def list_named_members(self) -> Iterator[Member]:
        for volume in self._volumes:
            if file_system := self._open_file_system(volume.offset):
                yield from file_system.list_members(volume.partition, ExtentSet())

    def open(self, key: str) -> IO[bytes]:
        if not key[0].isdigit():
            return open_carved(self._read_at, key)
        volume_offset, inode, attribute_type, attribute_id, size, _ = map(int, key.split("."))
        if file_system := self._open_file_system(volume_offset):
            return file_system.open_attribute(inode, attribute_type, attribute_id, size)
        raise Unreadable("its file system can no longer be read")

    def list_unsearched_areas(self) -> Iterator[str]:
        yield (
            "Unallocated space, file slack and shadow copies of disk images, except for contiguous JPEG, PNG and WebP "
            "pictures, which were carved. Recover other formats with another tool, and examine the result."
        )
        for volume in self._volumes:
            if volume.partition and not self._open_file_system(volume.offset):
                yield f"Partition {volume.partition} of a disk image, which {self._build_volume_error(volume)}."

    def get_total_size(self) -> int:
        return self._segments.total_size

    def get_listing_size(self) -> int:
        """Carving reads all unallocated space, and on FAT so does the search for deleted directories."""
        return self._size

    def close(self) -> None:
        self._file_systems.clear()
        self._segments.close()

    @cached_property
    def _volumes(self) -> list[Volume]:
        """An MBR does not record its sector size, so the first size at which a file system opens is taken."""
        for sector_size in SECTOR_SIZES:
            volumes = self._read_partition_table(sector_size)
            if any(volume.offset and self._open_file_system(volume.offset) for volume in volumes):
                return volumes
        # A boot sector can look like a partition table.
        volumes = [] if self._open_file_system(0) else self._read_partition_table(SECTOR_BYTES)
        return volumes or [Volume(None, 0, self._size)]

    def _read_partition_table(self, sector_size: int) -> list[Volume]:
        """TSK assumes 512-byte sectors here, so it is shown the first 512 bytes of each sector of `sector_size`."""
        scale = sector_size // SECTOR_BYTES

        def read_at(offset: int, count: int) -> bytes:
            sector, start = divmod(offset, SECTOR_BYTES)
            return self._read_at(sector * sector_size + start, min(count, SECTOR_BYTES - start))

        image = self._image if scale == 1 else TskImage(read_at, self._size // scale)
        try:
            table = pytsk3.Volume_Info(image)
        except OSError:
            return []
        unit = table.info.block_size * scale
        partitions = [partition for partition in table if partition.flags & pytsk3.TSK_VS_PART_FLAG_ALLOC]
        return [Volume(number, entry.start * unit, entry.len * unit) for number, entry in enumerate(partitions, 1)]

    def _open_file_system(self, offset: int) -> FileSystem | None:
        if offset not in self._file_systems:
            try:
                self._file_systems[offset] = FileSystem(self._image, offset)
            except OSError:
                self._file_systems[offset] = None
        return self._file_systems[offset]

    def _cover_medium(self) -> Iterator[Volume]:
        """Yield disjoint ranges that cover the medium: the volumes, and the unpartitioned space around them."""
        position = 0
        for volume in sorted(self._volumes, key=lambda volume: volume.offset):
            start, end = max(volume.offset, position), max(volume.offset + volume.size, position)
            yield Volume(None, position, start - position)
            yield Volume(volume.partition, start, end - start)
            position = end
        yield Volume(None, position, self._size - position)

    def _carve_volume(self, volume: Volume, allocated_extents: ExtentSet) -> Iterator[Member]:
        """Yield the pictures outside allocated files, but not a second copy of a deleted file that is listed.

        The rest of a deleted file is carved, because another deleted file may have overwritten it.
        """
        file_system = self._file_systems.get(volume.offset)
        directory = f"partition{volume.partition}/" if volume.partition else ""
        # Without a file system, nothing says whether a picture's space is allocated.
        directory += "$Unallocated/" if file_system else "$Carved/"
        region = "unallocated space, " if file_system else ""
        origin = Origin(partition=volume.partition, unallocated=True if file_system else None)
        start, end = min(volume.offset, self._size), min(volume.offset + volume.size, self._size)
        for gap_start, gap_end in allocated_extents.iter_gaps(start, max(start, end), MIN_EMBEDDED_BYTES):
            for picture in carve_pictures(self._read_at, gap_start, gap_end):
                if not file_system or picture.stored_size > file_system.deleted_sizes.get(picture.offset, 0):
                    yield picture.build_member(directory, region, origin)

    def _has_byte(self, offset: int) -> bool:
        return offset >= 0 and bool(self._read_at(offset, 1))

    def _build_volume_error(self, volume: Volume) -> Unreadable:
        """Return the reason why `volume` has no file system that opens."""
        if volume.offset >= self._size:
            return Unreadable("lies past the end of the image. Look for a complete copy")
        if unread_format := detect_unread_format(read_range(self._read_at, volume.offset, VOLUME_HEAD_BYTES)):
            return unread_format.build_error()
        if not self._has_byte(volume.offset + volume.size - 1):
            return Unreadable(f"has no file system that can be read: {INCOMPLETE_REASON}")
        return Unreadable(
            f"has an unknown, encrypted or damaged file system, so it was only carved. {EXPORT} and run again on the "
            "result",
            format_name=UNKNOWN_FORMAT_NAME,
        )


class RawImage(DiskImage):
    def __init__(self, content: Content) -> None:
        segments = Segments(content, iter_raw_names(content.name))
        self.format = "split-raw" if len(segments.sizes) > 1 else "raw"
        self.spans_files = len(list(islice(iter_raw_names(content.name), 2))) > 1  # Even if later segments are gone.
        super().__init__(segments, segments.read_at, segments.total_size)
