import hashlib
import random
import struct
import sys
from functools import partial

import pytest

from roomtrace import Entry, Origin, Reader
from tests.plugins.sources.builders import (
    MIB,
    build_ex01,
    create_blank_file,
    create_e01,
    create_exfat,
    create_ext,
    create_fat,
    create_ntfs,
    create_partitioned_disk,
    encode_picture,
    make_noise,
    read_container,
    run_command,
    split_file,
    write_file,
)

pytestmark = pytest.mark.usefixtures("disk_tools")

ALLOCATED, DELETED = make_noise(30_000, 1), make_noise(50_000, 2)
FILES = {"kept é.jpg": ALLOCATED, "gone photo.jpg": DELETED}
SYSTEMS = {
    "fat12": partial(create_fat, bits=12),
    "fat16": create_fat,
    "fat32": partial(create_fat, bits=32),
    "exfat": create_exfat,
    "ntfs": create_ntfs,
    "ext2": partial(create_ext, version=2),
    "ext4": create_ext,
}


def find_member(result, data):
    """The origin of the one member with these bytes. ext may keep no name for a deleted file."""
    [path] = [path for path, content in result.files.items() if content == data]
    return path, result.origins[path]


@pytest.mark.parametrize("system", SYSTEMS)
def test_each_file_system_gives_its_files_and_its_deleted_files(tmp_path, system):
    result = read_container(SYSTEMS[system](tmp_path / "card.bin", FILES, ["gone photo.jpg"]))
    assert (result.format, result.error) == ("raw", None)
    path, allocated = find_member(result, ALLOCATED)
    assert (path, allocated.partition, allocated.deleted, allocated.reallocated) == ("kept é.jpg", None, False, None)
    path, deleted = find_member(result, DELETED)
    assert path == "gone photo.jpg" or (system.startswith("ext") and path.startswith("$OrphanFiles/"))
    assert (deleted.deleted, deleted.reallocated) == (True, False)
    assert 0 < allocated.inode != deleted.inode
    assert "Unallocated space" in result.unsearched_areas[0]
    assert not any(name.startswith(("$MFT", "$FAT", "$Bad", "$UPCASE", "$ALLOC", "$Extend")) for name in result.files)


def test_files_of_a_deleted_directory_are_deleted(tmp_path):
    image = create_fat(tmp_path / "card.dd", {"DCIM/gone photo.jpg": DELETED})
    run_command("mdeltree", "-i", image, "::DCIM")
    path, origin = find_member(read_container(image), DELETED)
    assert (path, origin.deleted) == ("_CIM/gone photo.jpg", True)


def test_a_deleted_fat_file_whose_first_cluster_is_reused_is_reallocated(tmp_path):
    image = create_fat(tmp_path / "card.dd", {"DCIM/gone photo.jpg": DELETED}, ["DCIM/gone photo.jpg"])
    run_command("mcopy", "-i", image, "-", "::new.jpg", input=ALLOCATED)
    result = read_container(image)
    assert result.files["new.jpg"] == ALLOCATED
    assert result.origins["DCIM/gone photo.jpg"].reallocated is True


def test_a_deleted_fat_file_with_another_file_in_its_midst_is_reallocated(tmp_path):
    image = create_fat(tmp_path / "card.dd", {"DCIM/gone photo.jpg": DELETED}, ["DCIM/gone photo.jpg"])
    run_command("mcopy", "-i", image, "-", "::head", input=DELETED[:10_240])
    run_command("mcopy", "-i", image, "-", "::new.jpg", input=ALLOCATED[:5_000])
    run_command("mdel", "-i", image, "::head")
    result = read_container(image)
    assert result.files["DCIM/gone photo.jpg"].startswith(DELETED[:10_240])
    assert result.origins["DCIM/gone photo.jpg"].reallocated is True


def test_a_deleted_ext_file_whose_blocks_are_reused_is_reallocated(tmp_path):
    image = create_ext(tmp_path / "disk.dd", {"a": b"a", "b/gone.jpg": DELETED}, ["a", "b/gone.jpg"])
    run_command("debugfs", "-w", "-R", f"write {write_file(tmp_path / 'new', ALLOCATED)} new.jpg", image)
    result = read_container(image)
    assert result.files["new.jpg"] == ALLOCATED
    assert [member.origin.reallocated for member in result.members if member.size == len(DELETED)] == [True]


def test_alternate_streams_and_files_inside_their_ntfs_record(tmp_path):
    result = read_container(create_ntfs(tmp_path / "disk.dd", {"note.txt": b"hello", "note.txt:hidden.jpg": ALLOCATED}))
    assert result.files == {"note.txt": b"hello", "note.txt:hidden.jpg": ALLOCATED}


def test_links_empty_files_and_names_that_are_not_unicode(tmp_path):
    write_file(tmp_path / "disk.files/empty", b"").with_name("loop").symlink_to("loop")
    result = read_container(create_ext(tmp_path / "disk.dd", {"caf\udce9.jpg": ALLOCATED}))
    assert result.files == {
        "caf\udce9.jpg": ALLOCATED,
        "empty": b"",
        "loop": "is a link, a device or a pipe, not a file",
    }


@pytest.mark.parametrize("label", ["dos", "gpt"])
def test_partitions_are_numbered_and_those_that_do_not_open_say_why(tmp_path, label):
    volumes = [
        create_fat(tmp_path / "1.dd", {"DCIM/a.jpg": ALLOCATED}).read_bytes(),
        b"LUKS\xba\xbe".ljust(MIB, b"\0"),
        make_noise(MIB),
        create_ext(tmp_path / "4.dd", {"b.jpg": DELETED}).read_bytes(),
    ]
    result = read_container(create_partitioned_disk(tmp_path / "disk", label, volumes))
    assert result.error is None
    assert [(member.path, member.origin.partition) for member in result.members] == [
        ("partition1/DCIM/a.jpg", 1),
        ("partition2", 2),
        ("partition3", 3),
        ("partition4/b.jpg", 4),
    ]
    assert (result.files["partition1/DCIM/a.jpg"], result.files["partition4/b.jpg"]) == (ALLOCATED, DELETED)
    assert "LUKS" in result.files["partition2"] and "unknown" in result.files["partition3"]
    assert [note[:11] for note in result.unsearched_areas[1:]] == ["Partition 2", "Partition 3"]


@pytest.mark.parametrize("suffixes", [(".001", ".002", ".003"), (".000", ".001", ".002"), (".aa", ".ab", ".ac")])
def test_a_split_raw_image_is_read_from_its_first_segment(tmp_path, suffixes):
    files = {"big.bin": make_noise(6 * MIB)}
    first, second, third = split_file(create_fat(tmp_path / "card.dd", files), suffixes)
    result = read_container(first)
    assert (result.format, result.files, result.error) == ("split-raw", files, None)
    assert "later segment" in read_container(second).error and "later segment" in read_container(third).error
    second.unlink()
    assert "a segment is missing" in read_container(first).error


def test_an_e01_in_segments_gives_its_files_and_its_acquisition_hashes(tmp_path):
    files = {"big.bin": make_noise(3 * MIB)}
    raw = create_fat(tmp_path / "card.dd", files)
    image = create_e01(raw, "-S", "1MiB", "-d", "sha1")
    hashes = {name: hashlib.new(name, raw.read_bytes()).hexdigest() for name in ("md5", "sha1")}
    result = read_container(image)
    assert (result.format, result.files, result.stored, result.error) == ("e01", files, hashes, None)
    with (
        Reader() as reader,
        reader.open_container(Entry(image.name, image.stat().st_size, local=str(image))) as container,
    ):
        assert container.recompute_hashes() == hashes
    assert "later segment" in read_container(image.with_suffix(".E02")).error
    image.with_suffix(".E03").unlink()
    assert "a segment is missing" in read_container(image).error


@pytest.mark.parametrize("options", [(), ("-c", "none"), ("-c", "empty-block"), ("-f", "ftk"), ("-b", 1024)])
def test_a_file_ends_at_a_damaged_chunk_of_an_e01_and_gets_no_zeros_for_it(tmp_path, options):
    big, zeros = make_noise(2 * MIB), bytes(MIB + 1)
    image = create_e01(
        create_fat(tmp_path / "card.dd", {"big.bin": big, "kept.jpg": ALLOCATED, "zeros": zeros}), *options
    )
    data = bytearray(image.read_bytes())
    data[data.index(big[MIB : MIB + 16])] ^= 1
    result = read_container(write_file(image, data))
    assert (result.files["kept.jpg"], result.files["zeros"]) == (ALLOCATED, zeros)
    assert 0 < len(result.files["big.bin"]) <= MIB and big.startswith(result.files["big.bin"])


@pytest.mark.parametrize("seed", range(6))
def test_every_file_of_a_damaged_e01_is_a_prefix_of_its_bytes_or_is_called_damaged(tmp_path, seed):
    rng = random.Random(seed)
    files = {f"f{index}.bin": rng.randbytes(rng.randrange(2000, 150_000)) for index in range(12)}
    image = create_e01(create_fat(tmp_path / "card.dd", files), "-c", "none")
    data = bytearray(image.read_bytes())
    damaged_names = rng.sample(sorted(files)[5:], 3)  # The first files can share a chunk with the directory.
    for name, start in zip(damaged_names, (0, 1000, -40), strict=True):
        data[data.index(files[name][start:][:16])] ^= 1
    result = read_container(write_file(image, data))
    assert result.files.keys() == files.keys()
    for name, content in result.files.items():
        assert "truncated or damaged" in content if isinstance(content, str) else files[name].startswith(content)
    assert all(result.files[name] != files[name] for name in damaged_names)
    assert isinstance(result.files[damaged_names[0]], str)


def test_an_image_of_an_unknown_file_system_says_what_to_do(tmp_path):
    raw = write_file(tmp_path / "disk.dd", make_noise(MIB))
    for image in raw, create_e01(raw):
        assert "unknown, encrypted or damaged file system, so it was only carved. Export" in read_container(image).error


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pytsk3", None)
    for name in [name for name in sys.modules if name.startswith("roomtrace_plugins.sources.disks")]:
        monkeypatch.delitem(sys.modules, name)
    assert 'pip install "roomtrace[disk]"' in read_container(create_fat(tmp_path / "card.dd", {})).error


def test_an_e01_that_ends_before_its_file_system_opens_is_called_truncated(tmp_path):
    image = create_e01(write_file(tmp_path / "disk.dd", make_noise(MIB)))
    assert "it is truncated" in read_container(write_file(image, image.read_bytes()[: MIB // 2])).error


@pytest.mark.parametrize("sector_size", [2048, 4096])
def test_an_mbr_with_large_sectors_gives_its_primary_and_logical_partitions(tmp_path, sector_size):
    def build_table(*partitions):
        entries = b"".join(
            struct.pack("<4xB3x2I", kind, start // sector_size, size // sector_size) for kind, start, size in partitions
        )
        return (bytes(446) + entries.ljust(64, b"\0") + b"\x55\xaa").ljust(MIB, b"\0")

    first, second = (
        create_fat(tmp_path / "volume.dd", {"a.jpg": data}, bits=12, sector_size=sector_size).read_bytes()
        for data in (ALLOCATED, DELETED)
    )
    disk = build_table((1, MIB, 2 * MIB), (5, 3 * MIB, 3 * MIB)) + first + build_table((1, MIB, 2 * MIB)) + second
    result = read_container(write_file(tmp_path / "disk", disk))
    assert (result.files, result.error) == ({"partition1/a.jpg": ALLOCATED, "partition2/a.jpg": DELETED}, None)


@pytest.mark.parametrize("system", ["fat16", "exfat", "ntfs", "ext4"])
def test_unallocated_space_is_carved_and_no_listed_file_appears_twice(tmp_path, system):
    files = {"kept.jpg": encode_picture(1), "gone photo.jpg": encode_picture(2)}
    volume = bytearray(SYSTEMS[system](tmp_path / "volume.dd", files, ["gone photo.jpg"]).read_bytes())
    offset, picture = 7 * MIB + 100, encode_picture(3)
    volume[offset : offset + len(picture)] = picture
    disk = create_partitioned_disk(tmp_path / "disk.dd", "dos", [bytes(volume)]).read_bytes()
    result = read_container(write_file(tmp_path / "disk.dd", disk + encode_picture(4).ljust(MIB, b"\0")))
    offset += MIB
    assert find_member(result, picture) == (
        f"partition1/$Unallocated/offset{offset}.jpg",
        Origin(1, location=f"unallocated space, byte offset {offset}", offset=offset, carved=True, unallocated=True),
    )
    assert find_member(result, encode_picture(4))[0] == f"$Carved/offset{len(disk)}.jpg"
    assert [find_member(result, data)[1].carved for data in files.values()] == [None, None]


def test_file_slack_is_carved(tmp_path):
    image = create_ext(tmp_path / "disk.dd", {"short.txt": b"short text"}).read_bytes()
    offset, picture = image.index(b"short text") + 20, encode_picture(size=(32, 32), quality=20)
    image = image[:offset] + picture + image[offset + len(picture) :]
    assert find_member(read_container(write_file(tmp_path / "disk.dd", image)), picture)[1].offset == offset


def test_an_image_without_a_known_file_system_is_carved_past_a_damaged_chunk(tmp_path):
    noise, picture = make_noise(MIB), encode_picture()
    image = create_e01(write_file(tmp_path / "disk.dd", noise + picture.ljust(MIB, b"\0")), "-c", "none")
    data = bytearray(image.read_bytes())
    data[data.index(noise[900_000:900_016])] ^= 1
    result = read_container(write_file(image, data))
    assert result.files == {f"$Carved/offset{MIB}.jpg": picture}
    assert "unknown, encrypted or damaged file system" in result.error


def test_an_ex01_image_gives_its_files_and_its_acquisition_hash(tmp_path):
    files = {"a.jpg": ALLOCATED, "zeros": bytes(MIB)}
    medium = create_fat(tmp_path / "card.dd", files).read_bytes()
    result = read_container(write_file(tmp_path / "card.Ex01", build_ex01(medium)))
    assert (result.files, result.stored, result.error) == (files, {"md5": hashlib.md5(medium).hexdigest()}, None)


def test_an_ex01_that_starts_with_a_chunk_of_zeros_is_complete(tmp_path):
    image = write_file(tmp_path / "disk.Ex01", build_ex01(medium := bytes(MIB) + make_noise(MIB)))
    with Reader() as reader, reader.open_container(Entry(image.name, image.stat().st_size, local=str(image))) as disk:
        assert disk.recompute_hashes() == {"md5": hashlib.md5(medium).hexdigest()}


@pytest.mark.parametrize("name", ["disc.iso", "disc"])
def test_an_iso_9660_image(tmp_path, need, name):
    source = write_file(tmp_path / "files" / "A.JPG", encode_picture())
    run_command(need("genisoimage"), "-o", tmp_path / name, source.parent)
    result = read_container(tmp_path / name)
    assert (result.files, result.error) == ({"A.JPG": encode_picture()}, None)


def test_an_empty_file_of_an_iso_9660_image_gives_no_deleted_file(tmp_path, need):
    source = write_file(tmp_path / "files" / "a.jpg", encode_picture())
    write_file(source.with_name("empty.txt"), b"")
    run_command(need("genisoimage"), "-J", "-R", "-o", tmp_path / "disc.iso", source.parent)
    origins = read_container(tmp_path / "disc.iso").origins
    assert {path: origin.deleted for path, origin in origins.items()} == {"a.jpg": False, "empty.txt": False}


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("vmdk", "subformat=monolithicSparse"),
        ("vmdk", "subformat=streamOptimized"),
        ("vmdk", "subformat=twoGbMaxExtentSparse"),
        ("vmdk", "subformat=monolithicFlat"),
        ("vpc", "subformat=dynamic"),
        ("vpc", "subformat=fixed"),
        ("vhdx", "subformat=dynamic"),
    ],
)
def test_virtual_disks(tmp_path, need, format, options):
    raw = create_fat(tmp_path / "card.dd", {"a.jpg": ALLOCATED})
    run_command(need("qemu-img"), "convert", "-O", format, "-o", options, raw, tmp_path / f"disk.{format}")
    result = read_container((tmp_path / f"disk.{format}").rename(tmp_path / "renamed"))
    assert (result.files, result.error) == ({"a.jpg": ALLOCATED}, None)


def test_a_differencing_disk_says_what_to_do(tmp_path, need):
    run_command(
        need("qemu-img"), "convert", "-O", "vmdk", create_blank_file(tmp_path / "a.dd", MIB), tmp_path / "a.vmdk"
    )
    run_command("qemu-img", "create", "-f", "vmdk", "-b", "a.vmdk", "-F", "vmdk", tmp_path / "b.vmdk")
    assert "differencing VMDK disk" in read_container(tmp_path / "b.vmdk").error


def test_a_dump_that_starts_with_a_picture_is_carved(tmp_path):
    pictures = [encode_picture(1), encode_picture(2)]
    dump = write_file(tmp_path / "free.dd", b"".join(picture.ljust(MIB, b"\0") for picture in pictures))
    assert list(read_container(dump).files.values()) == pictures
