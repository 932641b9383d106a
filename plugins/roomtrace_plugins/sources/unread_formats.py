"""Formats that Roomtrace recognises but does not parse, each with the examiner's next step."""

import re
from typing import NamedTuple

from roomtrace import Unreadable, Unsupported
from roomtrace_plugins.sources.signatures import OPTICAL_DESCRIPTOR_OFFSET

UNPACK = "Unpack it with 7-Zip"
CONVERT = "Convert it to a raw image (with qemu-img or FTK Imager, for example)"
EXPORT = "Export its files with another forensic tool"
DECRYPT = "Decrypt it with its key"
SAVE = "Save it as PNG or JPEG"


class UnreadFormat(NamedTuple):
    signature: bytes  # A regular expression, matched with DOTALL at the start of the file or volume.
    article: str
    name: str
    next_step: str
    error_type: type[Unreadable] = Unreadable  # `Unsupported` makes the item `skipped` in place of `failed`.

    @property
    def reason(self) -> str:
        return (
            f"is {self.article} {self.name}, which Roomtrace does not open. "
            f"{self.next_step} and run again on the result"
        )

    def build_error(self) -> Unreadable:
        return self.error_type(self.reason, format_name=self.name)


UNREAD_FORMATS = (
    UnreadFormat(rb"Rar!\x1a\x07", "a", "RAR archive", UNPACK),
    UnreadFormat(rb"MSCF\0\0\0\0", "a", "cabinet archive", UNPACK),
    UnreadFormat(rb"ANDROID BACKUP\n", "an", "Android backup", EXPORT),
    UnreadFormat(rb"LVF\x09\r\n\xff\0", "a", "logical evidence file (L01)", EXPORT),
    UnreadFormat(rb"LEF2\r\n\x81\0", "a", "logical evidence file (Lx01)", EXPORT),
    UnreadFormat(rb"ADSEGMENTEDFILE", "a", "logical evidence file (AD1)", EXPORT),
    UnreadFormat(rb"AFF10\r\n\0", "an", "AFF disk image", CONVERT),
    UnreadFormat(rb"QFI\xfb\0\0\0", "a", "QCOW disk image", CONVERT),
    UnreadFormat(rb".{64}\x7f\x10\xda\xbe\x01\0\x01\0", "a", "VDI disk image", CONVERT),
    UnreadFormat(rb"\x3a\xff\x26\xed\x01\0", "an", "Android sparse image", "Convert it to a raw image with simg2img"),
    UnreadFormat(rb"LUKS\xba\xbe", "a", "volume encrypted with LUKS", DECRYPT),
    UnreadFormat(rb"encrcdsa", "an", "encrypted Apple disk image", DECRYPT),
    UnreadFormat(rb"...-FVE-FS-", "a", "volume encrypted with BitLocker", DECRYPT),
    UnreadFormat(rb"XFSB\0\0", "an", "XFS file system", EXPORT),
    UnreadFormat(rb".{32}NXSB\0\x10\0\0", "an", "APFS file system", EXPORT),
    UnreadFormat(rb".{512}LABELONE", "an", "LVM volume", EXPORT),
    UnreadFormat(rb".{1024}\x10\x20\xf5\xf2\x01\0", "an", "F2FS file system", EXPORT),
    UnreadFormat(
        rb".{%d}\0BEA01(?:.{2048}){1,4}?(?<=\0NSR0[23])" % OPTICAL_DESCRIPTOR_OFFSET, "a", "UDF file system", UNPACK
    ),
    UnreadFormat(rb"!BDN", "an", "Outlook mailbox", "Convert it to mbox with readpst", Unsupported),
    UnreadFormat(rb"....\xef\xcd\xab\x89", "a", "Windows ESE database", EXPORT, Unsupported),
    UnreadFormat(rb"\{\\rtf", "an", "RTF document", "Save it as DOCX or PDF", Unsupported),
    UnreadFormat(
        rb"\xabKTX [12][01]\xbb|AAPL\r\n\x1a\n",
        "a",
        "KTX texture",
        "If it is an iOS app snapshot, convert it to PNG with iLEAPP",
        Unsupported,
    ),
    UnreadFormat(rb"8BPS\0[\x01\x02]", "a", "Photoshop picture", SAVE, Unsupported),
    UnreadFormat(rb"II\xbc\x01", "a", "JPEG XR picture", SAVE, Unsupported),
    UnreadFormat(rb"II\x1a\0\0\0HEAPCCDR|\0MRM|FOVb", "a", "CRW, MRW or X3F raw file", SAVE, Unsupported),
)
_SIGNATURES = re.compile(b"|".join(b"(%b)" % unread.signature for unread in UNREAD_FORMATS), re.DOTALL)


def detect_unread_format(head: bytes) -> UnreadFormat | None:
    """Return the format that `head` starts. UDF needs `VOLUME_HEAD_BYTES` of it."""
    match = _SIGNATURES.match(head)
    return UNREAD_FORMATS[match.lastindex - 1] if match and match.lastindex else None
