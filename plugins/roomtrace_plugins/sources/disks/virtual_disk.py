"""Virtual machine disks: VMDK through libvmdk, VHD and VHDX through libvhdi. A fixed-size VHD is a raw image."""

import re
from functools import partial
from typing import Any

import pyvhdi
import pyvmdk

from roomtrace import Content, Unreadable, Unsupported
from roomtrace_plugins.sources.disks.disk_image import DiskImage
from roomtrace_plugins.sources.segments import Segments
from roomtrace_plugins.sources.streams import open_stream, slice_stream
from roomtrace_plugins.sources.unread_formats import CONVERT

VMDK_EXTENT_NAME = re.compile(r".+-s\d{3}\.vmdk", re.IGNORECASE)


class _VirtualDisk(DiskImage):
    """`handle` is an open libyal handle."""

    def __init__(self, segments: Segments, handle: Any) -> None:
        if handle.get_parent_filename():
            segments.close()
            raise Unreadable(
                f"is a differencing {self.format.upper()} disk, which holds only changes to its parent. "
                "Merge the two into a raw image with qemu-img and run again on the result",
                format_name="differencing virtual disk",
            )
        self._handle = handle
        super().__init__(segments, self._read_medium, handle.get_media_size())

    def close(self) -> None:
        super().close()
        self._handle.close()

    def _read_medium(self, offset: int, count: int) -> bytes:
        try:
            data: bytes = self._handle.read_buffer_at_offset(count, offset)
        except OSError:
            return b""
        return data

    def _build_open_error(self) -> Unreadable:
        return Unreadable(
            f"is a {self.format.upper()} disk image that does not open: it is damaged, or one of its files is missing. "
            f"{CONVERT} and run again on the result"
        )


class VhdImage(_VirtualDisk):
    def __init__(self, content: Content, format: str) -> None:
        self.format, segments = format, Segments(content, [content.name])
        self._stream, handle = open_stream(segments.read_at, content.size), pyvhdi.file()
        try:
            handle.open_file_object(self._stream)
        except OSError as error:
            raise self._build_open_error() from error
        super().__init__(segments, handle)


class VmdkImage(_VirtualDisk):
    format = "vmdk"

    def __init__(self, content: Content) -> None:
        is_sparse_extent = content.head.startswith(b"KDMV")
        if is_sparse_extent and VMDK_EXTENT_NAME.fullmatch(content.name):
            raise Unsupported("is an extent of a split VMDK disk image, whose files are listed under its descriptor")
        self._descriptor, handle = (
            open_stream(slice_stream(content.stream, content.size), content.size),
            pyvmdk.handle(),
        )
        try:
            handle.open_file_object(self._descriptor)
            # A monolithic disk is its own extent, under whatever name it has now.
            names = (
                [content.name] if is_sparse_extent else [extent.filename or "" for extent in handle.extent_descriptors]
            )
            segments = Segments(content, names)
            if len(segments.names) < len(names):
                raise self._build_open_error()
            self._extents = [
                open_stream(partial(segments.read_segment, index), size) for index, size in enumerate(segments.sizes)
            ]
            handle.open_extent_data_files_as_file_objects(self._extents)
        except OSError as error:
            raise self._build_open_error() from error
        super().__init__(segments, handle)
