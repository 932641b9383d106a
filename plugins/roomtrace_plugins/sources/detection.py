"""Choosing the container class for a file. Each parser is imported only when a case contains its format."""

from roomtrace import Container, Content, Unreadable
from roomtrace_plugins.decoders.formats import detect_format
from roomtrace_plugins.sources import segments
from roomtrace_plugins.sources.signatures import SECTOR_BYTES, VOLUME_HEAD_BYTES, detect_container, is_disk
from roomtrace_plugins.sources.streams import slice_stream
from roomtrace_plugins.sources.unread_formats import detect_unread_format

DISK_IMAGE_SUFFIXES = (".dd", ".img", ".raw", ".iso", ".dmg", ".001")
MIN_DISK_IMAGE_BYTES = 1 << 16  # For detection by suffix alone: apps also name their cached thumbnails .img.
MIN_DUMP_BYTES = 1 << 20
CARVED_FORMATS = ("JPEG", "PNG", "WebP")


def open_container(content: Content) -> Container | None:
    """Return the container for `content`: the carver if no parser applies, and None for a picture or video."""
    if not content.head:
        return None
    segments.reject_later_segment(content)  # First, because a later segment may start with anything, even a picture.
    if segments.is_last_zip_part(content):
        return _open_format(content, "zip")
    if container_format := detect_container(content.name, content.head):
        return _open_format(content, container_format)
    if media_format := detect_format(content.head):
        # A dump of unallocated space may start with a picture, which must not hide those after it.
        is_dump = media_format.name in CARVED_FORMATS and content.size >= MIN_DUMP_BYTES
        return _open_disk_image(content, "raw") if is_dump and _has_disk_image_name(content) else None

    from roomtrace_plugins.sources.embedded.carved_file import CarvedFile

    head = slice_stream(content.stream, content.size)(0, VOLUME_HEAD_BYTES)
    unread_format = detect_unread_format(head)
    if unread_format is None and (is_disk(head) or _has_disk_image_name(content)):
        return _open_disk_image(content, "raw")
    return CarvedFile(content, unread_format)


def _has_disk_image_name(content: Content) -> bool:
    has_suffix = content.name.lower().endswith(DISK_IMAGE_SUFFIXES)
    return has_suffix and content.size >= MIN_DISK_IMAGE_BYTES and content.size % SECTOR_BYTES == 0


def _open_format(content: Content, container_format: str) -> Container:
    match container_format:
        case "zip":
            from roomtrace_plugins.sources.archives.ufdr import ZipOrUfdrArchive

            return ZipOrUfdrArchive(content)
        case "seven_zip":
            from roomtrace_plugins.sources.archives.seven_zip import SevenZipArchive

            return SevenZipArchive(content)
        case "tar":
            from roomtrace_plugins.sources.archives.tar import TarArchive

            return TarArchive(slice_stream(content.stream, content.size))
        case "gz" | "bz2" | "xz" | "zst":
            from roomtrace_plugins.sources.archives.tar import open_compressed

            return open_compressed(content, container_format)
        case "pdf":
            from roomtrace_plugins.sources.embedded.pdf import PdfDocument

            return PdfDocument(content)
        case "eml" | "mbox":
            from roomtrace_plugins.sources.embedded.mail import MailFile

            return MailFile(content, container_format)
        case "sqlite" | "wal":
            from roomtrace_plugins.sources.embedded.sqlite import open_sqlite

            return open_sqlite(content)
        case "vics":
            from roomtrace_plugins.sources.vics import VicsExport

            return VicsExport(content)
    return _open_disk_image(content, container_format)


def _open_disk_image(content: Content, image_format: str) -> Container:
    try:
        from roomtrace_plugins.sources.disks import disk_image, ewf, virtual_disk
    except ImportError as error:
        raise Unreadable(
            "is a disk image, and the extra that reads them is missing. "
            'Install it with: pip install "roomtrace[disk]" and run again',
            format_name="disk image, without the disk extra",
        ) from error
    if image_format == "raw":
        return disk_image.RawImage(content)
    if image_format == "ewf":
        return ewf.EwfImage(content)
    return virtual_disk.VmdkImage(content) if image_format == "vmdk" else virtual_disk.VhdImage(content, image_format)
