#!/usr/bin/env bash
# Installs what tests/integrations needs on Debian 12, as root, and builds two things that Debian does not package:
# the Sleuth Kit's Java bindings (Autopsy's case database and blackboard), and jep (IPED's bridge to Python).
set -euo pipefail

cache_directory=${ROOMTRACE_HOSTS_CACHE:-$HOME/.cache/roomtrace-hosts}
apt=(apt-get -qq -o DPkg::Lock::Timeout=600)
packages=(
    default-jdk-headless g++ jython python3-dev python3-pip python3-setuptools python3-wheel xz-utils
    libtsk-dev libsqlite3-dev libc3p0-java libguava-java libcommons-lang3-java libcommons-validator-java
    libgoogle-gson-java libjoda-time-java libpostgresql-jdbc-java libxerial-sqlite-jdbc-java libxerial-sqlite-jdbc-jni
    dosfstools ewf-tools mtools ntfs-3g
)
if [ "$(dpkg-query -Wf '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" != installed ]; then
    "${apt[@]}" update
    DEBIAN_FRONTEND=noninteractive "${apt[@]}" install -y --no-install-recommends "${packages[@]}"
fi

export JAVA_HOME=/usr/lib/jvm/default-java
mkdir -p "$cache_directory"
build_directory=$(mktemp -d)
trap 'rm -rf "$build_directory"' EXIT
cd "$build_directory"

# A private source list, on the mirror that the system uses, leaves the system's own lists alone.
fetch_sleuthkit() {
    local mirror suite private_options=(-o Dir::Etc::sourcelist="$build_directory/sources.list" -o Dir::Etc::sourceparts=-
        -o Dir::State::lists="$build_directory/lists" -o Dir::Cache="$build_directory/lists" -o APT::Sandbox::User=root)
    "${apt[@]}" update
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm' | sed -n 1p)
    for suite in bookworm trixie; do
        echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done > sources.list
    mkdir -p lists/partial native java
    "${apt[@]}" "${private_options[@]}" update
    "${apt[@]}" "${private_options[@]}" source --download-only sleuthkit/bookworm
    "${apt[@]}" "${private_options[@]}" source --download-only sleuthkit/trixie
    sha256sum --check --quiet <<SUMS
8ad94f5a69b7cd1a401afd882ab6b8e5daadb39dd2a6a3bbd5aecee2a2ea57a0  $(echo sleuthkit_4.11.1+dfsg.orig.tar.?z)
88e15a90f09e83405dff9bcb274b30308de07408116c6190b29f4383fe7ec5f0  $(echo sleuthkit_4.12.1+dfsg.orig.tar.?z)
SUMS
    tar -xf sleuthkit_4.11.1+dfsg.orig.tar.?z --strip-components=1 -C native
    tar -xf sleuthkit_4.12.1+dfsg.orig.tar.?z --strip-components=1 -C java
}

# The native half must be the version of Debian's libtsk, 4.11. The Java half is 4.12, which has today's blackboard calls.
if [ ! -f "$cache_directory/sleuthkit.jar" ]; then
    fetch_sleuthkit
    mkdir -p classes/NATIVELIBS/amd64/linux
    g++ -std=c++14 -w -shared -fPIC -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" -I/usr/include -Inative \
        native/bindings/java/jni/*.cpp -ltsk -o classes/NATIVELIBS/amd64/linux/libtsk_jni.so
    echo 'package com.zaxxer.sparsebits; public class SparseBitSet extends java.util.BitSet {}' > SparseBitSet.java
    jars=(/usr/share/java/{c3p0,guava,commons-lang3,commons-validator,gson,joda-time,postgresql,sqlite-jdbc}.jar)
    find java/bindings/java/src -name '*.java' > sources.txt
    "$JAVA_HOME/bin/javac" -nowarn -encoding ISO-8859-1 -cp "$(printf '%s:' "${jars[@]}")" -d classes @sources.txt SparseBitSet.java
    (cd java/bindings/java/src && find . -name '*.properties' -exec cp --parents -t "$build_directory/classes" {} +)
    echo "Class-Path: ${jars[*]}" > manifest.txt
    "$JAVA_HOME/bin/jar" cfm sleuthkit.jar manifest.txt -C classes .
    mv sleuthkit.jar "$cache_directory/"
fi

# For the system's Python, which has none of Roomtrace's packages, as IPED's has none.
if [ ! -d "$cache_directory/jep" ]; then
    /usr/bin/python3 -m pip install --quiet --no-build-isolation --root-user-action=ignore --target jep jep==4.2.2
    mv jep "$cache_directory/"
fi
