"""Builders of containers for the tests, with the real tools where they exist, and a reader of the result."""

import hashlib
import io
import random
import struct
import subprocess
import tarfile
import zipfile
import zlib
from functools import cache
from types import SimpleNamespace

from roomtrace import Entry, Reader, Unreadable
from tests.plugins.decoders.samples import draw_test_room, encode_image

MIB = 1 << 20


def make_noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def run_command(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, **options).stdout


def read_container(path):
    """Return the container's format, members, each member's bytes or reason, and its error. None for no container."""
    result = SimpleNamespace(format=None, members=[], files={}, origins={}, error=None)
    entry = Entry(path.name, path.stat().st_size, local=str(path))
    try:
        with Reader() as reader, reader.open_container(entry) as container:
            if container is None:
                return None
            result.format, result.stored = container.format, dict(container.get_stored_hashes())
            result.unsearched_areas = list(container.list_unsearched_areas())
            for member in container.members():
                result.members.append(member)
                result.files[member.path] = (
                    member.skip_reason or member.failure_reason or _read_member(container, member)
                )
                result.origins[member.path] = member.origin
    except Unreadable as error:
        result.error = str(error)
    assert len({member.key for member in result.members}) == len(result.members)
    return result


def read_bytes_as_container(directory, data, name="evidence"):
    return read_container(write_file(directory / name, data))


@cache
def encode_picture(hotel=1, format="JPEG", size=(96, 72), **options):
    return encode_image(draw_test_room(hotel, size), format, **options)


def _read_member(container, member):
    try:
        with container.open(member.key) as stream:
            return stream.read(16 * MIB)
    except Unreadable as error:
        return str(error)


def write_file(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


class _Pipe(io.BytesIO):
    def seek(self, *_):
        raise OSError


def build_zip(files, method=zipfile.ZIP_DEFLATED, streamed=False, zip64=False):
    """A streamed archive, as phones write them, gives each member's sizes after its data."""
    buffer = _Pipe() if streamed else io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in files.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(data)
    return buffer.getvalue()


def build_tar(files, codec="", format=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{codec}", format=format) as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def deflate_zeros(mebibytes):
    compressor = zlib.compressobj(wbits=-15)
    return (compressor.compress(bytes(MIB)) + compressor.flush(zlib.Z_FULL_FLUSH)) * mebibytes + compressor.flush()


def build_zip_bomb(mebibytes, stated=None, copies=1):
    """A ZIP of one member of zeros, which its directory lists `copies` times."""
    data = deflate_zeros(mebibytes)
    fields = struct.pack("<5H3I2H", 20, 0, 8, 0, 33, 0, len(data), stated or mebibytes * MIB, 1, 0)
    local = b"PK\3\4" + fields + b"0" + data
    directory = (b"PK\1\2\x14\0" + fields + bytes(14) + b"0") * copies
    return local + directory + b"PK\5\6" + struct.pack("<4x2H2IH", copies, copies, len(directory), len(local), 0)


def create_blank_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def create_fat(path, files, deleted=(), bits=16, sector_size=512):
    run_command(
        "mkfs.vfat", "-F", bits, "-s", 1, "-S", sector_size, create_blank_file(path, {12: 2, 16: 8, 32: 34}[bits] * MIB)
    )
    run_command("mmd", "-i", path, "::DCIM")
    for name, data in files.items():
        run_command("mcopy", "-i", path, "-", f"::{name}", input=data)
    for name in deleted:
        run_command("mdel", "-i", path, f"::{name}")
    return path


def create_ext(path, files, deleted=(), version=4):
    for name, data in files.items():
        write_file(path.with_suffix(".files") / name, data)
    run_command("mke2fs", "-t", f"ext{version}", "-d", path.with_suffix(".files"), create_blank_file(path, 8 * MIB))
    for name in deleted:
        run_command("debugfs", "-w", "-R", f'rm "{name}"', path)
    return path


def create_ntfs(path, files, deleted=()):
    """No tool deletes without mounting, so this frees the record and increments its sequence, as Windows does."""
    run_command("mkntfs", "-FQ", create_blank_file(path, 8 * MIB))
    for name, data in files.items():
        name, _, stream = name.partition(":")
        run_command(
            "ntfscp", *(["-N", stream] if stream else []), path, write_file(path.with_suffix(".file"), data), name
        )
    image = bytearray(path.read_bytes())
    table = struct.unpack_from("<Q", image, 48)[0] * image[13] * 512
    for name in deleted:
        record = image.index(name.encode("utf-16-le"), table + 64 * 1024) // 1024 * 1024
        assert image[record : record + 4] == b"FILE"
        image[record + 22] = 0
        image[record + 16] += 1
    return write_file(path, image)


def create_exfat(path, files, deleted=()):
    """No tool copies into exFAT without mounting, so this writes each file's entries into the root of a real one."""
    run_command("mkfs.exfat", "-c", 4096, create_blank_file(path, 8 * MIB))
    image = bytearray(path.read_bytes())
    heap, _, root = struct.unpack_from("<3I", image, 88)

    def get_cluster_offset(cluster):
        return heap * 512 + (cluster - 2) * 4096

    slot = next(
        offset for offset in range(get_cluster_offset(root), get_cluster_offset(root + 1), 32) if not image[offset]
    )
    cluster = root + 1
    for name, data in files.items():
        clusters, stamp = -(-len(data) // 4096), 0x58A15000
        entries = bytearray(
            struct.pack("<2B2H2x3I12x", 0x85, 2, 0, 0x20, stamp, stamp, stamp)
            + struct.pack("<4B4xQ4xIQ", 0xC0, 3, 0, len(name), len(data), cluster, len(data))
            + struct.pack("<Bx30s", 0xC1, name.encode("utf-16-le"))
        )
        if name in deleted:
            entries[::32] = bytes(kind & 0x7F for kind in entries[::32])
        else:
            for used in range(cluster - 2, cluster - 2 + clusters):
                image[get_cluster_offset(2) + used // 8] |= 1 << used % 8
        image[slot : slot + 96], image[get_cluster_offset(cluster) : get_cluster_offset(cluster) + len(data)] = (
            entries,
            data,
        )
        slot, cluster = slot + 96, cluster + clusters
    return write_file(path, image)


def create_partitioned_disk(path, label, volumes):
    starts = [MIB + sum(map(len, volumes[:index])) for index in range(len(volumes))]
    write_file(path, bytes(MIB) + b"".join(volumes) + bytes(MIB))
    table = "".join(f"{start // 512},{len(data) // 512}\n" for start, data in zip(starts, volumes, strict=True))
    run_command("sfdisk", "--label", label, path, input=table.encode())
    return path


def create_e01(image, *options):
    run_command(
        "ewfacquire", "-u", "-q", "-c", "deflate:fast", "-f", "encase6", *options, "-t", image.with_suffix(""), image
    )
    return image.with_suffix(".E01")


def build_ex01(medium, chunk_size=32768):
    """Return `medium` in EWF version 2, which Debian's ewfacquire cannot write. Zeros are stored as a fill pattern."""
    image, previous_offset = bytearray(b"EVF2\r\n\x81\0" + struct.pack("<2BHI16s", 2, 1, 1, 1, b"set")), 0

    def add_checksum(data):
        return data + struct.pack("<I", zlib.adler32(data))

    def append_section(section_type, data):
        nonlocal previous_offset
        padding = bytes(-len(data) % 16)
        fields = section_type, 0, previous_offset, len(data + padding), 64, len(padding)
        image.extend(data + padding + add_checksum(struct.pack("<2I2Q2I28x", *fields)))
        previous_offset = len(image) - 64

    def encode_values(**values):
        rows = "\t".join(values), "\t".join(map(str, values.values()))
        return zlib.compress("1\nmain\n{}\n{}\n\n".format(*rows).encode("utf-16"))

    chunks = [medium[offset : offset + chunk_size] for offset in range(0, len(medium), chunk_size)]
    append_section(1, encode_values(ts=len(medium) // 512, dt="f", bp=512, ph=1))
    append_section(2, encode_values(tb=len(chunks), cp=1, sb=chunk_size // 512, gr=64))
    entries = stored = b""
    for chunk in chunks:
        compressed = zlib.compress(chunk) if chunk.strip(b"\0") else b""
        entries += struct.pack("<Q2I", *((len(image) + len(stored), len(compressed), 1) if compressed else (0, 8, 5)))
        stored += compressed + bytes(-len(compressed) % 16)
    append_section(3, stored)
    append_section(
        4, add_checksum(struct.pack("<QI4x", 0, len(chunks))) + bytes(12) + add_checksum(entries) + bytes(12)
    )
    append_section(8, add_checksum(hashlib.md5(medium).digest()) + bytes(12))
    append_section(15, b"")
    return bytes(image)


def split_file(path, suffixes):
    data = path.read_bytes()
    step = len(data) // len(suffixes) + 1
    return [
        write_file(path.with_suffix(suffix), data[offset * step : (offset + 1) * step])
        for offset, suffix in enumerate(suffixes)
    ]


def build_ufdr_report(*files):
    listed = "".join(
        f'<file path="{path}" deleted="{deleted}"><metadata section="File">'
        f'<item name="Local Path">\n<![CDATA[{member}]]></item><item name="MD5">{md5}</item></metadata></file>'
        for path, deleted, member, md5 in files
    )
    return (
        '\ufeff<?xml version="1.0" encoding="utf-8"?><project xmlns="http://pa.cellebrite.com/report/2.0">'
        f"<taggedFiles>{listed}</taggedFiles><decodedData/></project>"
    ).encode()
