"""The inputs that `speed.py` times, generated from Rooms. Each function fills a directory that exists and is empty."""

import io
import shutil
import subprocess
from functools import cache

import av
import numpy as np
import pillow_heif
from PIL import Image

from roomtrace.evaluation import augmentation
from training import synthetic_screens

# The file types of a synthetic phone. Icons and screenshots repeat a few hundred pictures with other trailing bytes.
FILE_MIX = {"icon": 0.40, "other file": 0.25, "copy": 0.18, "screenshot": 0.06, "other photograph": 0.07, "room": 0.04}


def _list_room_paths(rooms):
    return sorted((rooms / "train" / "places").rglob("*.jpg"))


def _encode_image(image, image_format, **options):
    image.save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


def _load_at_12_megapixels(path):
    return Image.open(path).convert("RGB").resize((4000, 3000), Image.Resampling.BICUBIC)


def generate_large_jpegs(directory, rooms):
    """240 enlarged photographs, which are smoother than a camera's and so quicker for both sides."""
    for number, path in enumerate(_list_room_paths(rooms)[:240]):
        (directory / str(number // 4)).mkdir(exist_ok=True)
        _load_at_12_megapixels(path).save(directory / str(number // 4) / path.name, quality=90)


def copy_thousand_queries(directory, rooms):
    for condition in "as-is", "phone", "redacted", "person":
        (directory / condition).mkdir()
        for path in sorted((rooms / "dev" / "queries" / condition).iterdir())[:250]:
            shutil.copyfile(path, directory / condition / path.name)


def copy_hundred_photographs(directory, rooms):
    (directory / "added").mkdir()
    for path in _list_room_paths(rooms)[:100]:
        shutil.copyfile(path, directory / "added" / path.name)


def copy_one_photograph(directory, rooms):
    (directory / "hotel").mkdir()
    shutil.copy(_list_room_paths(rooms)[0], directory / "hotel")


def generate_hash_lists(directory):
    """Ten million random hashes of each algorithm, one to a line."""
    rng = np.random.default_rng(0)
    for algorithm, digest_size in ("MD5", 16), ("SHA-256", 32):
        with (directory / f"{algorithm}.txt").open("w") as file:
            for _ in range(100):
                print(rng.bytes(digest_size * 100_000).hex("\n", digest_size), file=file)


def generate_heics(directory, rooms):
    pillow_heif.register_heif_opener()
    options = {"quality": 60, "enc_params": {"preset": "ultrafast"}}
    pictures = [_encode_image(_load_at_12_megapixels(path), "HEIF", **options) for path in _list_room_paths(rooms)[:4]]
    for number in range(40):
        (directory / f"{number}.heic").write_bytes(pictures[number % 4] + b"\0\0\0\x0cfree" + number.to_bytes(4))


def generate_videos(directory, rooms):
    """Four clips of a minute in 720p, with a new room every two seconds."""
    with av.open(directory / "0.mp4", "w") as clip:
        stream = clip.add_stream("libx264", 30, {"preset": "ultrafast", "g": "30"}, width=1280, height=720)
        for path in _list_room_paths(rooms)[:30]:
            room = np.asarray(Image.open(path).convert("RGB").resize((1400, 720)))
            for step in range(60):
                clip.mux(stream.encode(av.VideoFrame.from_ndarray(room[:, 2 * step : 2 * step + 1280].copy())))
        clip.mux(stream.encode())
    for number in 1, 2, 3:
        (directory / f"{number}.mp4").write_bytes(
            (directory / "0.mp4").read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4)
        )


def generate_e01(directory, case):
    subprocess.run(
        ["mke2fs", "-q", "-N", "20000", "-d", case, directory / "disk.img", "300M"], check=True, capture_output=True
    )
    command = [
        "ewfacquire",
        "-u",
        "-q",
        "-c",
        "deflate:fast",
        "-f",
        "encase6",
        "-t",
        directory / "disk",
        directory / "disk.img",
    ]
    subprocess.run(command, check=True, capture_output=True)
    (directory / "disk.img").unlink()


def generate_mixed_case(directory, rooms, file_count):
    rng = np.random.default_rng(file_count)
    room_paths, other_paths = _list_room_paths(rooms), sorted((rooms / "train" / "not-room").iterdir())

    @cache
    def generate_icon(number):
        side = int(rng.choice([16, 24, 32, 48, 64, 96, 128, 192]))
        return _encode_image(
            Image.fromarray(rng.integers(256, size=(3, 3, 4), dtype=np.uint8)).resize((side, side), 0), "PNG"
        )

    @cache
    def generate_screenshot(number):
        return _encode_image(
            synthetic_screens.draw_document(rng)
            if number % 4 == 0
            else synthetic_screens.draw_screenshot(None, rng)[0],
            "PNG",
        )

    def generate_room(_):
        return _encode_image(
            augmentation.crop_and_skew(Image.open(room_paths[rng.integers(len(room_paths))]).convert("RGB"), rng),
            "JPEG",
            quality=85,
        )

    generators = {
        "icon": (".png", lambda number: generate_icon(number % 500)),
        "other file": (".db", lambda _: b"data" + rng.bytes(int(rng.integers(200, 20_000)))),
        "screenshot": (".png", lambda number: generate_screenshot(number % 40)),
        "other photograph": (".jpg", lambda number: other_paths[number % len(other_paths)].read_bytes()),
        "room": (".jpg", generate_room),
    }
    written_paths = []
    for number, kind in enumerate(rng.choice(list(FILE_MIX), file_count, p=list(FILE_MIX.values()))):
        (subdirectory := directory / str(number // 500)).mkdir(exist_ok=True)
        if kind == "copy" and written_paths:
            original = written_paths[rng.integers(len(written_paths))]
            shutil.copyfile(original, subdirectory / f"{number}{original.suffix}")
        else:
            suffix, generate_bytes = generators.get(kind, generators["icon"])
            written_paths.append(subdirectory / f"{number}{suffix}")
            written_paths[-1].write_bytes(generate_bytes(number) + number.to_bytes(4))
