"""Build the offline Windows bundle: `python run.py bundle [--out DIRECTORY]`, on Linux, macOS or Windows.

The ZIP holds 64-bit Windows Python (from conda-forge, through micromamba), the wheels of `roomtrace[all]`, the model,
the manual, `contents.csv` and `roomtrace.cmd`. micromamba, pip and huggingface_hub take their mirrors, proxies and
certificates from this machine's own configuration.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from importlib.metadata import Distribution, PackageMetadata, PathDistribution
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from roomtrace import compute_sha256, open_atomic

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
PYTHON_VERSION = (REPOSITORY_ROOT / ".python-version").read_text().strip()
VERSION = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
PIP_TARGET_OPTIONS = ["--platform=win_amd64", f"--python-version={PYTHON_VERSION}", "--only-binary=:all:", "--quiet"]
MARKER_ENVIRONMENT = {
    "os_name": "nt",
    "sys_platform": "win32",
    "platform_system": "Windows",
    "platform_machine": "AMD64",
    "python_version": PYTHON_VERSION,
}
SITE_PACKAGES = Path("python", "Lib", "site-packages")

# Glob patterns of what Roomtrace never loads. `.ci/wine.sh` runs the bundle after they are deleted.
UNUSED_PYTHON_FILES = """
    **/*.pdb **/__pycache__ bin conda-meta etc include libs share Library Scripts Tools pythonw.exe vcamp140.dll
    vccorlib140.dll Lib/ensurepip Lib/idlelib Lib/test Lib/tkinter Lib/turtledemo Lib/venv Lib/site-packages/*/tests
    DLLs/_test*.pyd DLLs/_ctypes_test.pyd DLLs/_tkinter.pyd DLLs/instrumented tcl86t.dll tk86t.dll
""".split()  # noqa: SIM905
UNUSED_PACKAGE_FILES = """
    bin share **/tests **/*.lib **/*.h **/*.hpp **/*.cpp **/*.c **/*.pxd **/*.pyx *.dist-info/direct_url.json
    matplotlib/mpl-data/sample_data onnx/backend/test onnxruntime/capi/onnxruntime.dll onnxruntime/transformers
    onnxruntime/quantization onnxruntime/tools scipy/io scipy/odr scipy/signal
""".split()  # noqa: SIM905
# Pylette needs scikit-learn only for k-means, and OpenCV (92 MB) only for one type alias, which OPENCV_TYPING supplies.
# huggingface_hub needs hf-xet only to download.
UNUSED_PACKAGES = {"hf-xet", "opencv-python", "scikit-learn"}
OPENCV_TYPING = (
    '"""The alias that Pylette imports. This bundle has no OpenCV."""\n\nfrom numpy import ndarray as MatLike\n'
)
# imagecodecs has one extension module for each codec, which it imports on first use.
USED_IMAGECODECS_MODULES = {"_shared", "_shared_cython", "_imcd", "_jpegxl"}

LAUNCHER = '@"%~dp0python\\python.exe" -m roomtrace %*\r\n'
# A `._pth` file puts python.exe in isolated mode however it is started, so that another Python's PYTHONHOME,
# PYTHONPATH or user packages cannot break the worker that Autopsy starts.
ISOLATION_FILE = "Lib\r\nDLLs\r\nimport site\r\n"
MODEL_CACHE_HOOK = "import os, sys; os.environ['HF_HUB_CACHE'] = os.path.join(os.path.dirname(sys.prefix), 'models')\n"


class Package(NamedTuple):
    name: str
    version: str
    licence: str


type FilePackages = dict[Path, Package]

ROOMTRACE_PACKAGE = Package("roomtrace", VERSION, "see docs/licences.md")


def run_command(*command: str | Path, **environment: str) -> None:
    if subprocess.run(command, env=os.environ | environment, stdout=sys.stderr).returncode:
        sys.exit(f"The bundle was not built: this command failed, for the reason above: {' '.join(map(str, command))}")


def install_python(root: Path) -> FilePackages:
    """Install Python into `root`/python and its licence texts into `root`/licences. Returns each file's package."""
    if not (micromamba := shutil.which("micromamba")):
        sys.exit("micromamba is not on PATH. The bundle takes Windows Python from conda-forge with it.")
    prefix = root / "python"
    packages: FilePackages = {}
    specifications = [f"python={PYTHON_VERSION}", "ucrt", "vc14_runtime"]
    options = ["--yes", "--quiet", "--always-copy", "--no-pyc", "--platform=win-64", "--channel=conda-forge"]
    run_command(micromamba, "create", *options, "--prefix", prefix, *specifications, CONDA_OVERRIDE_WIN="10")
    for record_path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(record_path.read_bytes())
        package = Package(record["name"], record["version"], record.get("license", ""))
        packages |= {prefix / name.removeprefix("Library/bin/"): package for name in record["files"]}
        if (licence_directory := Path(record["extracted_package_dir"], "info", "licenses")).is_dir():
            copy = Path(shutil.copytree(licence_directory, root / "licences" / package.name))
            packages |= dict.fromkeys(copy.rglob("*"), package)
    # conda finds these through PATH. Windows always searches the directory of python.exe.
    for library in (prefix / "Library" / "bin").glob("*.dll"):
        library.replace(prefix / library.name)
    delete_matches(prefix, UNUSED_PYTHON_FILES)
    return packages


def download_wheels(wheel_directory: Path) -> list[Path]:
    """Download `roomtrace[all]` and its dependencies, and return the wheels that Windows needs.

    pip evaluates environment markers for this machine even with `--platform`, so they are evaluated again here.
    """
    pip = [sys.executable, "-m", "pip"]
    run_command(*pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", wheel_directory / "own", REPOSITORY_ROOT)
    [own_wheel] = (wheel_directory / "own").glob("*.whl")
    requirements = [f"{own_wheel}[all]"]
    while True:
        run_command(*pip, "download", *PIP_TARGET_OPTIONS, "--dest", wheel_directory, *requirements)
        wheels = {str(parse_wheel_filename(path.name)[0]): path for path in wheel_directory.glob("*.whl")}
        required = resolve_requirements(Requirement("roomtrace[all]"), wheels)
        if not (missing := [str(requirement) for name, requirement in required.items() if name not in wheels]):
            return [wheels[name] for name in required]
        if set(missing) <= set(requirements):
            sys.exit(f"The bundle was not built: pip downloaded no wheel for {', '.join(missing)}.")
        requirements += missing


def resolve_requirements(root: Requirement, wheels: dict[str, Path]) -> dict[str, Requirement]:
    """Return the transitive requirements of `root` on Windows, by name. Those absent from `wheels` are leaves."""
    required, visited, stack = {}, set(), [root]
    while stack:
        requirement = stack.pop()
        name = str(canonicalize_name(requirement.name))
        if name in UNUSED_PACKAGES:
            continue
        required[name] = requirement
        for extra in "", *requirement.extras:
            if name in wheels and (name, extra) not in visited:
                visited.add((name, extra))
                stack += read_requirements(wheels[name], extra)
    return required


def read_requirements(wheel: Path, extra: str) -> Iterator[Requirement]:
    """Yield the requirements of `wheel` that apply on Windows with `extra`, without their markers."""
    with zipfile.ZipFile(wheel) as archive:
        [metadata_directory] = (path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info"))
        lines = PathDistribution(metadata_directory).requires or []
    for requirement in map(Requirement, lines):
        if not requirement.marker or requirement.marker.evaluate(MARKER_ENVIRONMENT | {"extra": extra}):
            requirement.marker = None
            yield requirement


def install_wheels(root: Path, wheels: list[Path]) -> FilePackages:
    """Install `wheels` into the bundle at `root`, delete their unused files, and return each file's package."""
    target = root / SITE_PACKAGES
    packages: FilePackages = {}
    options = ["--no-compile", "--no-index", "--no-deps", "--upgrade", "--root-user-action=ignore"]
    run_command(sys.executable, "-m", "pip", "install", *PIP_TARGET_OPTIONS, *options, "--target", target, *wheels)
    for distribution in map(Distribution.at, target.glob("*.dist-info")):
        package = Package(distribution.name, distribution.version, get_licence(distribution.metadata))
        is_own = package.name == ROOMTRACE_PACKAGE.name
        packages |= {target / file: ROOMTRACE_PACKAGE if is_own else package for file in distribution.files or ()}
    delete_matches(target, UNUSED_PACKAGE_FILES)
    for module in (target / "imagecodecs").glob("*.pyd"):
        if module.name.partition(".")[0] not in USED_IMAGECODECS_MODULES:
            module.unlink()
    return packages


def get_licence(metadata: PackageMetadata) -> str:
    """Return the SPDX expression, else the licence classifiers, else the first line of the `License` field."""
    classifiers = [line.rpartition(":: ")[2] for line in metadata.get_all("Classifier", []) if "License ::" in line]
    first_line = metadata.get("License", "").strip().partition("\n")[0]
    return metadata.get("License-Expression") or "; ".join(classifiers) or first_line or "see its .dist-info directory"


def install_models(root: Path, download_cache: Path) -> FilePackages:
    """Download the models, and copy them into `root`/models as a Hugging Face cache without symbolic links."""
    run_command(sys.executable, "-m", "roomtrace", "model", "fetch", HF_HUB_CACHE=str(download_cache))
    packages: FilePackages = {}
    for snapshot in download_cache.glob("models--*/snapshots/*"):
        copy = Path(shutil.copytree(snapshot, root / "models" / snapshot.relative_to(download_cache)))
        name = snapshot.parents[1].name.removeprefix("models--").replace("--", "/")
        packages |= dict.fromkeys(copy.rglob("*"), Package(name, snapshot.name, "Apache-2.0"))
    return packages


def write_own_files(root: Path) -> None:
    (root / "roomtrace.cmd").write_bytes(LAUNCHER.encode())
    (root / "python" / f"python{PYTHON_VERSION.replace('.', '')}._pth").write_bytes(ISOLATION_FILE.encode())
    (root / SITE_PACKAGES / "roomtrace_bundle.pth").write_bytes(MODEL_CACHE_HOOK.encode())
    (root / SITE_PACKAGES / "cv2").mkdir()
    (root / SITE_PACKAGES / "cv2" / "typing.py").write_bytes(OPENCV_TYPING.encode())
    for name in "README.md", "CHANGELOG.md", "docs", "schemas":
        (REPOSITORY_ROOT / name).copy(root / name)


def delete_matches(directory: Path, patterns: list[str]) -> None:
    for pattern in patterns:
        for path in list(directory.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def list_files(root: Path) -> list[Path]:
    return sorted(path for path in root.rglob("*") if path.is_file())


def write_contents(root: Path, packages: FilePackages) -> None:
    """Write `root`/contents.csv: the size, SHA-256, package and licence of every other file."""
    paths = list_files(root)
    with (root / "contents.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "size", "sha256", "package", "version", "licence"])
        for path in paths:
            package = packages.get(path, ROOMTRACE_PACKAGE)
            writer.writerow([path.relative_to(root).as_posix(), path.stat().st_size, compute_sha256(path), *package])


def write_archive(root: Path, archive_path: Path, compression_level: int) -> None:
    with (
        open_atomic(archive_path) as file,
        zipfile.ZipFile(
            file, "w", zipfile.ZIP_DEFLATED, compresslevel=compression_level, strict_timestamps=False
        ) as archive,
    ):
        for path in list_files(root):
            archive.write(path, path.relative_to(root.parent))


def main() -> None:
    parser = argparse.ArgumentParser("python run.py bundle", description=__doc__)
    parser.add_argument("--out", type=Path, default=REPOSITORY_ROOT / "dist", help="the ZIP's directory (dist)")
    parser.add_argument("--compression", type=int, choices=range(10), default=6, help="the Deflate level (6)")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    archive_path = arguments.out / f"roomtrace-{VERSION}-windows-x64.zip"
    with tempfile.TemporaryDirectory(prefix="roomtrace-bundle-") as temporary_directory:
        build_directory = Path(temporary_directory)
        root = build_directory / "Roomtrace"
        packages = install_python(root)
        packages |= install_wheels(root, download_wheels(build_directory / "wheels"))
        packages |= install_models(root, build_directory / "hub")
        write_own_files(root)
        write_contents(root, packages)
        write_archive(root, archive_path, arguments.compression)
        sizes = [path.stat().st_size for path in list_files(root)]
    print(f"{sum(sizes) / 1e6:.0f} MB in {len(sizes):,} files, {archive_path.stat().st_size / 1e6:.0f} MB zipped.")
    print(f"{compute_sha256(archive_path)}  {archive_path}")


if __name__ == "__main__":
    main()
