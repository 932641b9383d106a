import shutil
import subprocess
import sys
import zipfile

import pytest

from roomtrace.demo.rooms import draw_room
from tests.integrations.autopsy.host import JYTHON_JAR, AutopsyHost
from tests.integrations.builds import SLEUTHKIT_JAR
from tests.integrations.pictures import NON_ASCII_NAME

VOLUME_BYTES = 2**22
FRAGMENT_BYTES = 4096


@pytest.fixture(scope="session")
def host(need, cli, tmp_path_factory):
    has_java_hosts = SLEUTHKIT_JAR.is_file() and JYTHON_JAR.is_file()
    need(has_java_hosts, "Jython and the Sleuth Kit bindings: run .ci/hosts.sh")
    modules_directory = tmp_path_factory.mktemp("python_modules")
    cli("autopsy", "install", "--to", modules_directory)
    host = AutopsyHost(modules_directory, tmp_path_factory.mktemp("java"))
    yield host
    host.close()


@pytest.fixture
def write_settings(host, calibrated_index):
    def write_file(**values):
        settings = {"python": sys.executable, "index": calibrated_index, "jobs": 1} | values
        lines = [f"{name} = {value}" for name, value in settings.items()]
        (host.modules_directory / "roomtrace" / "roomtrace.ini").write_text("\n".join(lines), encoding="utf-8")

    return write_file


@pytest.fixture
def autopsy(host, write_settings, tmp_path):
    """The host with a new, empty case."""
    write_settings()
    host.create_case(tmp_path / "affaire é #1")
    return host


@pytest.fixture(scope="session")
def disk_pictures(tmp_path_factory):
    """The files that the module must examine in `disk_image`."""
    directory = tmp_path_factory.mktemp("pictures")
    hotels = {"Deleted.jpg": 2, NON_ASCII_NAME: 3, "bad.jpg": 4, "disguised.txt": 5, "carved.jpg": 6, "same-a.jpg": 1}
    for name, hotel in hotels.items():
        draw_room(hotel, 3).save(directory / name, "JPEG", quality=90)
    draw_room(1, 3).save(directory / "same-b.jpg", quality=70)
    draw_room(7, 3).resize((896, 672)).save(directory / "unzipped.bmp")  # Larger than one `piece` request.
    (directory / "damaged.jpg").write_bytes((directory / "bad.jpg").read_bytes()[:100])
    return directory


@pytest.fixture(scope="session")
def disk_image(need, disk_pictures, tmp_path_factory):
    """An E01 of a FAT volume, followed by carved.jpg in two fragments that are in reverse order."""
    directory = tmp_path_factory.mktemp("disk")
    raw_image = directory / "disk.img"
    draw_room(8, 3).save(directory / "known.jpg")
    (directory / "notes.txt").write_text("not a picture")
    with zipfile.ZipFile(directory / "archive.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(disk_pictures / "unzipped.bmp", "unzipped.bmp")
    pictures = [path for path in disk_pictures.iterdir() if path.stem not in ("carved", "unzipped")]
    files = [*directory.iterdir(), *pictures]

    def run_program(program, *arguments):
        command = [need(program), *arguments]
        subprocess.run(command, check=True, capture_output=True, env={"LC_ALL": "C.UTF-8"})

    run_program("mkfs.vfat", "-C", raw_image, str(VOLUME_BYTES // 1024))
    run_program("mmd", "-i", raw_image, "::DCIM")
    run_program("mcopy", "-i", raw_image, *files, "::DCIM")
    # The capital letter gives the file a long name, which survives deletion.
    run_program("mdel", "-i", raw_image, "::DCIM/Deleted.jpg")
    carved = (disk_pictures / "carved.jpg").read_bytes()
    with raw_image.open("ab") as file:
        file.write(carved[FRAGMENT_BYTES:].ljust(2**18, b"\0") + carved[:FRAGMENT_BYTES].ljust(2**16, b"\0"))
    run_program("ewfacquire", "-u", "-q", "-c", "deflate:fast", "-f", "encase6", "-t", directory / "phone", raw_image)
    return directory / "phone.E01"


@pytest.fixture
def disk_source(autopsy, disk_image, disk_pictures, tmp_path):
    """The object id of a copy of `disk_image` in tmp_path/images, with what Autopsy's other modules would add."""
    (tmp_path / "images").mkdir()
    source = autopsy.add_image(shutil.copy(disk_image, tmp_path / "images"))
    autopsy.call_method("setKnown", name="known.jpg", known="KNOWN")
    autopsy.call_method("setKnown", name="bad.jpg", known="BAD")
    autopsy.call_method(
        "addDerivedFile",
        parent="archive.zip",
        content=disk_pictures / "unzipped.bmp",
        path="/ModuleOutput/EFE/unzipped.bmp",
        encoding="XOR1",
    )
    remaining_bytes = (disk_pictures / "carved.jpg").stat().st_size - FRAGMENT_BYTES
    ranges = [(VOLUME_BYTES + 2**18, FRAGMENT_BYTES), (VOLUME_BYTES, remaining_bytes)]
    autopsy.call_method("addCarvedFile", source=source, name="carved.jpg", ranges=ranges)
    return source
