"""Opening and hashing of evidence files, on disk or inside containers. Nothing is extracted to disk."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import IO, Self

from msgspec.structs import replace

from roomtrace.errors import (
    EvidenceUnavailableError,
    ReadFaultError,
    SystemFaultError,
    Unreadable,
    convert_to_file_error,
)
from roomtrace.ingest.hashing import StreamHasher
from roomtrace.ingest.local_files import open_local_file, read_file_stamp
from roomtrace.plugin_registry import get_plugin_manager
from roomtrace.records.base import escape_surrogates, unescape_surrogates
from roomtrace.records.evidence import HEAD_BYTES, Container, Content, Entry, FileStamp, Hashes
from roomtrace.records.host_case import EvidenceLocation, HostCase
from roomtrace.records.items import Item
from roomtrace.utils.files import extend_path

MAX_IN_MEMORY_BYTES = 64 << 20  # Larger files are streamed.


@dataclass
class _OpenContainer:
    identity: tuple[str | None, str]  # The file on disk, and the container's SHA-256.
    container: Container
    resources: ExitStack

    def open_sibling(self, entry: Entry, name: str) -> IO[bytes] | None:
        member_path = entry.path.removeprefix(entry.containers[-1].path + "/")
        key = self._keys_by_path.get(member_path[: member_path.rfind("/") + 1] + name.removeprefix("./"))
        return None if key is None else self.container.open(key)

    @cached_property
    def _keys_by_path(self) -> dict[str, str]:
        keys = {}
        with suppress(Unreadable):  # The item of a damaged container reports that; its members can still be opened.
            for member in self.container.list_named_members():
                if not (member.skip_reason or member.failure_reason):
                    keys[escape_surrogates(member.path)] = member.key
        return keys


class Reader:
    """Opens entries. The containers of the last one stay open, since the next usually shares them. Not thread-safe."""

    def __init__(self) -> None:
        self._open_containers: list[_OpenContainer] = []  # Outermost first.
        self._read_faults: list[ReadFaultError] = []
        self._confirmed_stamps: set[tuple[str | None, FileStamp]] = set()

    @contextmanager
    def open(self, entry: Entry) -> Iterator[Content]:
        """Open the file of `entry`.

        Raises `Unreadable` for a fault of the file. Raises `SystemFaultError` if the file has vanished or a read
        failed, even where the code inside the `with` block swallowed that error.
        """
        try:
            stream, open_sibling = self._open_stream(entry)
            name = entry.path.rpartition("/")[2]
            with stream:
                buffer_size = HEAD_BYTES if entry.size > MAX_IN_MEMORY_BYTES else max(entry.size, HEAD_BYTES)
                data = stream.read(buffer_size + 1)
                if len(data) > buffer_size:
                    stream.seek(0)
                    yield Content(name, entry.size, data[:HEAD_BYTES], stream, open_sibling)
                else:
                    yield Content(name, len(data), data[:HEAD_BYTES], BytesIO(data), open_sibling)
        finally:
            self.raise_read_fault()

    @contextmanager
    def open_item(self, item: Item, location: EvidenceLocation) -> Iterator[Content]:
        """Open a report's `item` from the current `location` of its source, and check its hashes.

        Raises `EvidenceUnavailableError` if the file is missing or has changed, and otherwise `Unreadable`.
        """
        entry = locate_entry(item, location)
        if entry is None or item.hashes is None:
            raise EvidenceUnavailableError("the evidence file is not there")
        with ExitStack() as resources:
            try:
                content = resources.enter_context(self.open(entry))
                hashes = self.compute_hashes(content)
            except Exception as error:
                file_error = convert_to_file_error(error)
                if isinstance(file_error, SystemFaultError):
                    self._read_faults.clear()
                    raise EvidenceUnavailableError(f"the evidence file cannot be read ({file_error})") from error
                raise file_error from error
            if hashes != item.hashes:
                raise EvidenceUnavailableError("the evidence file has changed: its hash is not the one in the report")
            yield content

    @contextmanager
    def open_container(self, entry: Entry) -> Iterator[Container | None]:
        """Open the file of `entry` as a container. Yields None if no plugin takes it for one."""
        with self.open(entry) as content:
            if container := open_container(content):
                with closing(container):
                    yield container
            else:
                yield None

    @staticmethod
    def compute_hashes(content: Content) -> Hashes:
        return StreamHasher(content.stream).finish_hashes()

    def raise_read_fault(self) -> None:
        """Raise the first `ReadFaultError` since the last call, if there was one."""
        if self._read_faults:
            fault = self._read_faults[0]
            self._read_faults.clear()
            raise fault

    def check_container_file(self, entry: Entry) -> None:
        """Raise `SystemFaultError` unless the container on disk still has the hash that its member `entry` cites.

        The container is hashed again only if its stamp differs, as it also may between the machines of a cluster.
        """
        if entry.container_stamp is None or entry.local is None or not entry.containers:
            return
        path, expected_sha256 = Path(entry.local), entry.containers[0].hashes.sha256
        stamp = read_file_stamp(path)
        if stamp == entry.container_stamp or (expected_sha256, stamp) in self._confirmed_stamps:
            return
        with open_local_file(path, self._read_faults) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != expected_sha256:  # type: ignore[call-overload]
                raise SystemFaultError(f"The evidence {path} changed after it was hashed and listed")
        self._confirmed_stamps.add((expected_sha256, stamp))

    def close(self, depth: int = 0) -> None:
        """Close the open containers, but for the outermost `depth`."""
        while len(self._open_containers) > depth:
            self._open_containers.pop().resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_stream(self, entry: Entry) -> tuple[IO[bytes], Callable[[str], IO[bytes] | None]]:
        """Return the file's stream, and its `Content.open_sibling`."""
        if entry.containers:
            parent = self._open_parent_container(entry)
            return parent.container.open(entry.containers[-1].member), partial(parent.open_sibling, entry)
        if entry.opener:
            return entry.opener(), lambda name: None
        path = Path(str(entry.local))
        return open_local_file(path, self._read_faults), partial(self._open_local_sibling, path)

    def _open_local_sibling(self, path: Path, name: str) -> IO[bytes] | None:
        relative_path, sibling_path = Path(unescape_surrogates(name)), extend_path(path.parent, always=True)
        for part in relative_path.parts:
            sibling_path /= part
            is_link = "/" in name and (sibling_path.is_symlink() or sibling_path.is_junction())
            if relative_path.anchor or part == ".." or is_link:
                raise Unreadable("its path is a link, or leaves the directory of the file that lists it")
        if sibling_path.is_file():
            return open_local_file(sibling_path, self._read_faults)
        read_file_stamp(path)  # It raises if the sibling is missing only because the whole directory has vanished.
        return None

    def _open_parent_container(self, entry: Entry) -> _OpenContainer:
        *outer_steps, step = entry.containers
        depth, identity = len(outer_steps), (entry.local, step.hashes.sha256)
        if depth >= len(self._open_containers) or self._open_containers[depth].identity != identity:
            self.close(depth)
            with ExitStack() as resources:
                container_entry = replace(entry, path=step.path, size=step.size, containers=tuple(outer_steps))
                container = resources.enter_context(self.open_container(container_entry))
                if container is None:
                    raise Unreadable("its container can no longer be opened")
                self._open_containers.append(_OpenContainer(identity, container, resources.pop_all()))
        self.close(depth + 1)
        return self._open_containers[depth]


@contextmanager
def open_path(path: Path) -> Iterator[Content]:
    """Open one file on disk, as `Reader.open` does."""
    with Reader() as reader, reader.open(Entry(path.name, read_file_stamp(path)[0], local=str(path))) as content:
        yield content


def open_container(content: Content) -> Container | None:
    """Return `content` as a container, or None if no `roomtrace_ingest` plugin takes it."""
    container: Container | None = get_plugin_manager().hook.roomtrace_ingest(content=content)
    return container


def locate_entry(item: Item, location: EvidenceLocation) -> Entry | None:
    """Return an entry that opens a report's `item` at its source's `location`, or None if the file is not there."""
    entry = Entry(
        item.path,
        item.size,
        item.source,
        containers=item.containers,
        origin=item.origin,
        expected_sha256=item.hashes.sha256 if item.hashes else None,
    )
    if isinstance(location, HostCase):
        host_id = item.origin.host_id
        return None if host_id is None else replace(entry, opener=partial(location.open, unescape_surrogates(host_id)))
    path = extend_path(location, always=True)
    if path.is_dir():
        relative_path = Path(unescape_surrogates(item.containers[0].path if item.containers else item.path))
        if relative_path.anchor or ".." in relative_path.parts:  # A forged report must not reach outside the evidence.
            return None
        for part in relative_path.parts:
            path /= part
            if path.is_symlink() or path.is_junction():
                return None
    return replace(entry, local=str(path)) if path.is_file() else None
