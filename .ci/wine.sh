#!/usr/bin/env bash
# Builds the Windows bundle, unzips it into a new Wine prefix, and tests it there without a network. Debian 12, as root.
#
#     .ci/wine.sh [--install-only | PYTEST_ARGUMENT...]
#
# ROOMTRACE_BUNDLE names a ZIP that is already built. The arguments replace the selection in .ci/windows-tests.txt.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$PWD/.venv/bin/python

install_packages() {
    # The preloader reserves the fixed addresses that Wine needs. Without it the randomised heap sometimes covers one,
    # and CreateProcess fails with WinError 1359.
    local packages=(wine wine64 wine64-preloader binutils iproute2 unzip dosfstools ewf-tools mtools)
    local apt=(apt-get -qq -o DPkg::Lock::Timeout=600)
    if [ "$(dpkg-query -Wf '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" != installed ]; then
        "${apt[@]}" update
        DEBIAN_FRONTEND=noninteractive "${apt[@]}" install -y --no-install-recommends "${packages[@]}" >/dev/null
    fi
}

# The tools that write a disk image run only on Linux.
write_disk_image() {
    "$python" -c 'import sys; from roomtrace.demo.rooms import draw_room; draw_room(3, 3).save(sys.argv[1])' "$directory/room.jpg"
    mkfs.vfat -C "$directory/disk.img" 2048
    mcopy -i "$directory/disk.img" "$directory/room.jpg" "::חדר é.jpg"
    ewfacquire -u -q -c deflate:fast -f encase6 -t "$directory/disk" "$directory/disk.img"
} >/dev/null 2>&1

create_prefix() {
    wineboot --init && wine winecfg -v win10
    # Wine 8 lacks bcryptprimitives.dll, which Rust extension modules import. This one forwards its one function.
    printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$directory/exports.def"
    as /dev/null -o "$directory/empty.o" && objcopy -O pe-x86-64 "$directory/empty.o" "$directory/empty.obj"
    ld -m i386pep --shared -e 0 "$directory"/{exports.def,empty.obj} -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
    # Wine's services start now, with no streams: later they would inherit a test's pipe and never close it.
    wineserver --wait && wineserver --persistent && wine cmd /c exit
} </dev/null >/dev/null 2>&1

run_tests() {
    ip link set lo up
    trap 'wineserver --kill' EXIT
    create_prefix
    unzip -q "$ROOMTRACE_BUNDLE" -d "$WINEPREFIX/drive_c/Forensic Tools"
    # Wine cannot give Python a Linux file as a standard stream, so both are pipes.
    true | wine 'C:\Forensic Tools\Roomtrace\python\python.exe' tests/bundle/run_pytest.py "$directory/test-packages" "$@" 2>&1 | cat
}

install_packages
if [ "${1:-}" = --install-only ]; then
    exit
fi
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT
if [ -z "${ROOMTRACE_BUNDLE:-}" ]; then
    "$python" scripts/build_windows_bundle.py --out "$directory" --compression 1
    ROOMTRACE_BUNDLE=$(echo "$directory"/roomtrace-*.zip)
fi
"$python" -m pip install --quiet --root-user-action=ignore --platform win_amd64 --only-binary=:all: \
    --target "$directory/test-packages" pytest hypothesis colorama
if [ $# = 0 ]; then
    mapfile -t selection < <(grep -v -e '^#' -e '^$' .ci/windows-tests.txt)
    set -- "${selection[@]}"
fi

export directory ROOMTRACE_BUNDLE ROOMTRACE_TEST_DISK_IMAGE=$directory/disk.E01 ROOMTRACE_NO_SKIPS=
export WINEPREFIX=$directory/prefix WINEARCH=win64 WINEDEBUG=-all LC_ALL=C.UTF-8
# NumPy needs Microsoft's own C runtime, and ONNX Runtime aborts in Wine's WMI.
export WINEDLLOVERRIDES='mscoree=;mshtml=;ucrtbase=n,b;wbemprox=;winedbg.exe='
write_disk_image
export -f create_prefix run_tests
unshare --net bash -euo pipefail -c 'run_tests "$@"' bash "$@"
