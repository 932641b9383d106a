"""Registers the task with IPED. Its XML is edited as text, which preserves the user's comments and layout."""

import re
from pathlib import Path

from roomtrace import RoomtraceError
from roomtrace_integrations import installer

TASKS_DIRECTORY = Path("scripts", "tasks")
TASK_LIST_PATH = Path("conf", "TaskInstaller.xml")
TASK_ELEMENT = b'<task script="RoomtraceTask.py"></task>'
TASK_PATTERN = re.compile(rb"""<task\s+script\s*=\s*["']RoomtraceTask\.py["']""")
# The tasks that store an item's attributes. Roomtrace's task must precede the first of them.
INDEX_TASK_PATTERN = re.compile(rb"""<task\s+class\s*=\s*["'][\w.]*\.(?:ElasticSearch)?IndexTask["']""")


def install_task(iped_directory: Path, index: Path | None) -> dict[str, str]:
    """Copy and register the task, and return its settings. Writes nothing if a task list cannot be edited."""
    if not (iped_directory / TASK_LIST_PATH).is_file():
        raise RoomtraceError(f"{iped_directory} has no {TASK_LIST_PATH}. Give --to the directory that holds iped.jar.")
    edited_lists = {path: _insert_task(path) for path in find_unregistered_lists(iped_directory)}
    settings = installer.install_scripts("iped", iped_directory / TASKS_DIRECTORY, index)
    for path, xml in edited_lists.items():
        installer.write_files(path.parent, {path.name: xml})
    return settings


def find_unregistered_lists(iped_directory: Path) -> list[Path]:
    """Return the task lists that lack the task. A profile may have its own list, which replaces the main one."""
    profile_lists = sorted(iped_directory.glob(f"profiles/**/{TASK_LIST_PATH.name}"))
    paths = [*iped_directory.glob(TASK_LIST_PATH.as_posix()), *profile_lists]
    return [path for path in paths if not TASK_PATTERN.search(_mask_comments(path.read_bytes()))]


def _insert_task(path: Path) -> bytes:
    xml = path.read_bytes()
    index_task = INDEX_TASK_PATTERN.search(_mask_comments(xml))
    if not index_task:
        raise RoomtraceError(f"{path} lists no IndexTask, before which Roomtrace's task must run. Restore IPED's own.")
    prefix, suffix = xml[: index_task.start()], xml[index_task.start() :]
    indent = prefix[len(prefix.rstrip(b" \t")) :]
    return prefix + TASK_ELEMENT + (b"\r\n" if b"\r\n" in xml else b"\n") + indent + suffix


def _mask_comments(xml: bytes) -> bytes:
    """Replace each comment with spaces, so that offsets are preserved."""
    return re.sub(rb"<!--.*?-->", lambda comment: b" " * len(comment[0]), xml, flags=re.DOTALL)
