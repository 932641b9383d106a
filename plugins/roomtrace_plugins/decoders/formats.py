"""The picture and video formats, detected by their first bytes and never by the file name."""

import re
from typing import NamedTuple


class Format(NamedTuple):
    name: str
    module: str  # The module whose `decode_file` decodes it.
    signature: bytes  # A regular expression without capturing groups.
    suffixes: str


def _build_brand_pattern(brands: bytes) -> bytes:
    """Return a signature for an ISO media file whose major brand is one of `brands`."""
    return rb"....ftyp(?:%b)" % brands


TIFF_RAW = "camera raw"  # NEF, ARW and their like are TIFF files with no signature of their own.

# The first match wins.
FORMATS = (
    Format("JPEG", "jpeg", rb"\xff\xd8\xff", "jpg jpeg jpe jfif jif mpo jps thm"),
    Format("PNG", "pillow_formats", rb"\x89PNG\r\n\x1a\n", "png apng"),
    Format("WebP", "pillow_formats", rb"RIFF....WEBP", "webp"),
    Format("GIF", "pillow_formats", rb"GIF8[79]a", "gif"),
    Format("BMP", "pillow_formats", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp dib"),
    Format("JPEG 2000", "pillow_formats", rb"\0\0\0\x0cjP  \r\n|\xff\x4f\xff\x51", "jp2 j2k j2c jpf jpx"),
    Format("JPEG XL", "jxl", rb"\0\0\0\x0cJXL \r\n|\xff\x0a", "jxl"),
    Format("AVIF", "pillow_formats", _build_brand_pattern(rb"avi[fs]|m[is]f1(?:....){1,6}avi[fs]"), "avif avifs"),
    Format("HEIC", "heic", _build_brand_pattern(rb"hei[cxms]|hev[cxms]|mif[12]|msf1"), "heic heif hif heics heifs"),
    Format("CR2", "camera_raw", rb"II\*\0....CR\x02", "cr2"),
    Format("CR3", "camera_raw", _build_brand_pattern(b"crx "), "cr3"),
    Format("RAF", "camera_raw", rb"FUJIFILMCCD-RAW", "raf"),
    Format("ORF", "camera_raw", rb"IIR[OS]...\0|MMOR\0", "orf ori"),
    Format("RW2", "camera_raw", rb"IIU\0", "rw2 rwl raw"),
    Format("TIFF", "camera_raw", rb"II[*+]\0|MM\0[*+]", "tif tiff"),
    Format("3GP", "video", _build_brand_pattern(b"3g"), "3gp 3gpp 3g2 3gp2 mp4"),
    Format(
        "MOV", "video", _build_brand_pattern(b"qt  ") + rb"|\0...(?:moov|wide|free|skip|pnot)|....mdat", "mov qt mp4"
    ),
    Format("MP4", "video", _build_brand_pattern(b""), "mp4 m4v mov 3gp f4v lrv"),
    Format("WebM", "video", rb"\x1a\x45\xdf\xa3.{,64}webm", "webm mkv"),
    Format("MKV", "video", rb"\x1a\x45\xdf\xa3", "mkv webm"),
    Format("AVI", "video", rb"RIFF....AVI ", "avi divx"),
    Format("MPEG-TS", "video", rb"(?=.{,600}\0)(?:(?:G.{187}){4}|(?:....G.{187}){4})", "ts mts m2ts"),
    Format("MPEG", "video", rb"\0\0\x01\xba", "mpg mpeg vob mod"),
    Format("FLV", "video", rb"FLV\x01", "flv"),
    Format("WMV", "video", rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11", "wmv asf"),
    Format("DAV", "video", rb"DHAV[\xf0\xf1\xfc\xfd]|DAHUA", "dav"),
    # An Annex B stream: a start code, then a parameter set, an access unit delimiter or an SEI message before a set.
    Format("H.265", "video", rb"\0{2,3}\x01(?:\x46\x01.\0{2,3}\x01)?\x40\x01[\x0c\x1c].\xff\xff", "h265 265 hevc"),
    Format(
        "H.264",
        "video",
        rb"\0{2,3}\x01(?:\x09.\0{2,3}\x01)?(?:\x06.{,1024}?\0\0\x01)?[\x27\x47\x67][\x42\x4d\x58\x64\x6e\x7a\xf4]",
        "h264 264 avc",
    ),
)
SUFFIXES = {
    name: tuple(f".{suffix}" for suffix in suffixes.split())
    for name, suffixes in {
        **{media_format.name: media_format.suffixes for media_format in FORMATS},
        "DNG": "dng",
        TIFF_RAW: "nef nrw arw sr2 srf pef srw erf 3fr fff iiq mef mos dcr kdc tif",
    }.items()
}

_SIGNATURES = re.compile(b"|".join(b"(%b)" % media_format.signature for media_format in FORMATS), re.DOTALL)


def detect_format(head: bytes) -> Format | None:
    """Return the format of the file that starts with `head`, or None if it is no picture or video."""
    match = _SIGNATURES.match(head)
    return FORMATS[match.lastindex - 1] if match and match.lastindex else None
