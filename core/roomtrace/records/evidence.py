"""Evidence files as they are found: in directories and inside containers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import IO, Annotated

from msgspec import Meta

from roomtrace.errors import ReasonCode
from roomtrace.records.base import Count, Record, Sha256

HEAD_BYTES = 4096

FileStamp = tuple[int, int, int]
"""Size, modification time and status-change time in nanoseconds: a cheap test of whether a file was replaced."""


class Hashes(Record, frozen=True):
    md5: Annotated[str, Meta(pattern="^[0-9a-f]{32}$")]
    sha1: Annotated[str, Meta(pattern="^[0-9a-f]{40}$")]
    sha256: Sha256


class Origin(Record, frozen=True):
    """What a file's container or host records about it. Null means that it records nothing."""

    partition: int | None = None
    inode: int | None = None
    deleted: bool | None = None
    reallocated: bool | None = None  # Deleted, and some of its blocks now belong to another file.
    device_path: str | None = None  # Its path on the phone, or in the host's case.
    recorded_md5: str | None = None  # The pipeline checks it against the bytes.
    host_id: str | None = None
    location: str | None = None  # Its exact position in its container, such as "page 2, image 1".
    offset: int | None = None  # Of its bytes in its container's data, if it was carved in one piece.
    carved: bool | None = None  # Found by its signature: no name or entry refers to it.
    unallocated: bool | None = None  # In space that no file or database row uses.
    media_id: int | str | None = None  # Its MediaID in a Project VIC export.
    source_id: str | None = None  # The SourceID there: the exhibit that it came from.


@dataclass(frozen=True)
class Content:
    """An open file, as the `roomtrace_ingest` and `roomtrace_decode` hooks receive it."""

    name: str
    size: int
    head: bytes  # The first 4,096 bytes, for format detection.
    stream: IO[bytes]  # Seekable, at an unspecified position.
    # Opens a file by its path below the same directory, such as a split image's next segment. Returns None if it does
    # not exist, and raises `Unreadable` for a path that leaves the directory. A bare name may be a link, as the
    # segments of an image on several drives are. A path with a slash, such as "./a.jpg", follows no link.
    open_sibling: Callable[[str], IO[bytes] | None] = lambda name: None

    def read(self) -> bytes:
        """Return the whole file."""
        self.stream.seek(0)
        return self.stream.read()


class Member(Record, frozen=True):
    """One file of a container."""

    path: str  # Inside the container, with forward slashes. It may hold lone surrogates, and need not be unique.
    key: str  # ASCII and unique. With it `Container.open` finds the file in any process, without listing again.
    size: int
    origin: Origin = Origin()
    skip_reason: str | None = None  # Set if it is listed but never opened, as a link is.
    failure_reason: str | None = None  # The same, but its item is `failed`: for example, a listed file is missing.
    warnings: tuple[str, ...] = ()
    reason_code: ReasonCode | None = None  # Of `skip_reason` or `failure_reason`.


class Container(ABC):
    """An archive or a disk image, read in place. Each worker process opens its own, so opening should be cheap."""

    format: str
    sequential = False  # Listing decompresses all of it, so listing stops at the expansion limit.
    fallback = False  # It is ignored if it lists nothing, or if a `roomtrace_decode` plugin takes the file.
    spans_files = (
        False  # Its members may lie in other files, so `verify` checks them even if its own hash is unchanged.
    )

    @abstractmethod
    def members(self) -> Iterable[Member]:
        """Yield every file inside. Raising `Unreadable` keeps the members so far and fails the container's item."""

    @abstractmethod
    def open(self, key: str) -> IO[bytes]:
        """Return a seekable stream of the member with `key`, or raise `Unreadable`."""

    def list_named_members(self) -> Iterable[Member]:
        """Return the members that `Content.open_sibling` may open: `members`, or fewer if some are slow to find."""
        return self.members()

    def get_stored_hashes(self) -> Mapping[str, str]:
        """Return the acquisition hashes that the container stores for its own data, by algorithm name."""
        return {}

    def recompute_hashes(self) -> Mapping[str, str]:
        """Hash the data that the stored hashes cover, for `verify`."""
        return {}

    def list_unsearched_areas(self) -> Iterable[str]:
        """Return a sentence for each part that `members` cannot reach, such as unallocated space."""
        return ()

    def get_total_size(self) -> int | None:
        """Return the size in bytes of all its files, if it spans several, as a split image does.

        It determines the limits on expansion and members, and is called again after `members` has ended.
        """
        return None

    def get_listing_size(self) -> int:
        """Return the bytes that `members` may read, if that exceeds the file's size. It determines the timeout."""
        return 0

    def close(self) -> None:  # noqa: B027
        """Release its resources, but leave open the stream that it was given."""


class ContainerStep(Record, frozen=True):
    """One container on the path to a file."""

    path: str  # The path of the container's own item.
    format: str
    size: Count
    hashes: Hashes
    stored_hashes: dict[str, str]
    member: str  # The key of the next container, or of the file itself.


class Entry(Record, frozen=True):
    """A file that is queued for examination."""

    path: str  # As the report gives it.
    size: Count
    source: Count = 0  # An index into the run's `sources`.
    local: str | None = None  # The file on disk that it is, or lies inside.
    opener: Callable[[], IO[bytes]] | None = None  # In place of `local`, from a host that unpacks archives. Picklable.
    containers: tuple[ContainerStep, ...] = ()
    origin: Origin = Origin()
    skip_reason: str | None = None  # If set, it is reported as `skipped` and never opened.
    failure_reason: str | None = None  # If set, it is reported as `failed` and never opened.
    reason_code: ReasonCode | None = None  # Of either reason.
    expansion_limit_bytes: int | None = None  # Applies if it proves to be a nested container.
    member_limit: int | None = None  # Likewise.
    warnings: tuple[str, ...] = ()  # From its container.
    container_stamp: FileStamp | None = None  # Of `local`, when it was hashed as the outermost container.
    expected_sha256: str | None = None  # From an earlier report. A file with other bytes gets no item.
