"""Container signatures. Every file of a case is tested here, so the module imports no parser."""

import re
import struct

from roomtrace_plugins.decoders.formats import detect_format

SECTOR_BYTES = 512
BOOT_SIGNATURE = b"\x55\xaa"
OPTICAL_DESCRIPTOR_OFFSET = 16 * 2048  # ISO 9660 and UDF start their volume descriptors at sector 16.
VOLUME_HEAD_BYTES = OPTICAL_DESCRIPTOR_OFFSET + 8 * 2048

# The group that matches names the format.
CONTAINER_SIGNATURES = re.compile(
    rb"(?P<zip>PK\x03\x04|PK\x05\x06|PK(?:\x07\x08|00)PK\x03\x04)|(?P<seven_zip>7z\xbc\xaf\x27\x1c)"
    rb"|(?P<gz>\x1f\x8b\x08)|(?P<bz2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ\0)|(?P<zst>\x28\xb5\x2f\xfd)"
    rb"|(?P<ewf>EVF\x09\r\n\xff\0|EVF2\r\n\x81\0)|(?P<vhd>conectix\0\0\0)|(?P<vhdx>vhdxfile)"
    rb"|(?P<vmdk>KDMV[\x01-\x03]\0\0\0|# Disk DescriptorFile)"
    rb"|(?P<sqlite>SQLite format 3\0)|(?P<wal>\x37\x7f\x06[\x82\x83])"
    rb"|(?P<pdf>(?:\xef\xbb\xbf)?\s*%PDF-)"
)
# Up to two lines precede the headers: an mbox separator, or the byte count of Apple Mail's EMLX.
MAIL_HEADERS = re.compile(
    rb"(?:\xef\xbb\xbf)?\s{,8}(?:(?P<separator>From )[^\n]*\n|\d{1,12} *\r?\n)?"
    rb"(?P<headers>(?:[!-9;-~]{1,76}:[^\n]*+\n?(?:[ \t][^\n]*+\n?)*+){2,})"
)
MAIL_HEADER_NAMES = re.compile(
    rb"^(?:From|Received|Return-Path|Delivered-To|Message-ID|MIME-Version):|^Content-Type:\s*multipart/",
    re.IGNORECASE | re.MULTILINE,
)
VICS_MARKER = re.compile(rb'"@?odata\.(?:context|metadata)"\s*:\s*"[^"]*ProjectVic|"value".*"MediaID"', re.I | re.S)


def detect_container(name: str, head: bytes) -> str | None:
    """Return the container format of the file called `name` that starts with `head`, or None."""
    if is_tar(name, head):  # First, because a TAR starts with a file name, which may look like any signature.
        return "tar"
    if match := CONTAINER_SIGNATURES.match(head):
        return match.lastgroup
    if (match := MAIL_HEADERS.match(head)) and MAIL_HEADER_NAMES.search(match["headers"]):
        return "mbox" if match["separator"] else "eml"
    return "vics" if is_vics(name, head) else None


def detect_embedded_suffix(head: bytes) -> str | None:
    """Return a file suffix if `head` starts a picture, a video, a PDF or a ZIP archive; otherwise None."""
    if media_format := detect_format(head):
        return "." + media_format.suffixes.split()[0]
    match = CONTAINER_SIGNATURES.match(head)
    return f".{match.lastgroup}" if match and match.lastgroup in ("pdf", "zip") else None


def is_vics(name: str, head: bytes) -> bool:
    """A .json file with other text before the document counts too, so that its item names that cause."""
    text = head.replace(b"\0", b"") if head.startswith((b"\xff\xfe", b"\xfe\xff")) else head  # UTF-16.
    is_json = text.lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n").startswith(b"{") or name.lower().endswith(".json")
    return is_json and bool(VICS_MARKER.search(text))


def is_tar(name: str, head: bytes) -> bool:
    """Require two of magic, suffix and checksum: V7 archives have no magic, and damaged ones a wrong checksum."""
    has_magic, has_suffix = head.startswith(b"ustar", 257), name.lower().endswith(".tar")
    if has_magic == has_suffix or len(head) < SECTOR_BYTES:
        return has_magic and has_suffix
    checksum = sum(head[:148] + head[156:SECTOR_BYTES]) + 8 * ord(" ")
    return head[148:156].strip(b" \0").lstrip(b"0") == b"%o" % checksum


def is_disk(head: bytes) -> bool:
    """Return whether `head` starts a partition table or a file system. ISO 9660 needs `VOLUME_HEAD_BYTES` of it."""
    if head.startswith(BOOT_SIGNATURE, 510) and (_is_boot_sector(head) or _is_partition_table(head)):
        return True
    is_iso = head.startswith(b"CD001\x01", OPTICAL_DESCRIPTOR_OFFSET + 1)
    return is_iso or head.startswith(b"EFI PART", SECTOR_BYTES) or _is_ext(head)


def _is_boot_sector(head: bytes) -> bool:
    if head.startswith((b"NTFS    ", b"EXFAT   "), 3):
        return True
    sector_size, sectors_per_cluster, reserved_count, fat_count = struct.unpack_from("<HBHB", head, 11)
    has_valid_sizes = sector_size in (512, 1024, 2048, 4096) and sectors_per_cluster.bit_count() == 1
    return has_valid_sizes and reserved_count > 0 and fat_count in (1, 2)


def _is_partition_table(head: bytes) -> bool:
    entries = list(struct.iter_unpack("<B3xB3x2I", head[446:510]))
    has_partition = any(partition_type and sector_count for _, partition_type, _, sector_count in entries)
    return has_partition and all(boot_flag in (0, 0x80) for boot_flag, *_ in entries)


def _is_ext(head: bytes) -> bool:
    if not head.startswith(b"\x53\xef", 1080) or len(head) < 2048:
        return False
    first_block, block_size_shift = struct.unpack_from("<2I", head, 1044)
    return bool(first_block <= 1 and block_size_shift <= 6)
