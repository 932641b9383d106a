"""The paths of what `.ci/hosts.sh` builds, and the compilation of the tests' Java."""

import os
import subprocess
from pathlib import Path

CACHE_DIRECTORY = Path(os.environ.get("ROOMTRACE_HOSTS_CACHE") or Path.home() / ".cache" / "roomtrace-hosts")
SLEUTHKIT_JAR = CACHE_DIRECTORY / "sleuthkit.jar"
JEP_DIRECTORY = CACHE_DIRECTORY / "jep"
# The tests' Java processes are too short-lived to gain from the optimising compiler or a parallel collector.
JVM_OPTIONS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def compile_java(source_directory: Path, jars: list[Path], output_directory: Path) -> str:
    """Compile `source_directory` into `output_directory`, and return the class path that runs it."""
    class_path = os.pathsep.join(map(str, [output_directory, *jars]))
    options = [*(f"-J{option}" for option in JVM_OPTIONS), "-nowarn", "-cp", class_path, "-d", output_directory]
    subprocess.run(["javac", *options, *source_directory.rglob("*.java")], check=True)
    return class_path
