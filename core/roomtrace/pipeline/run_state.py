"""What a later `match --previous` needs of a run beyond its report. It is attached to the run's custody entry."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from roomtrace.custody.log import CustodyLog
from roomtrace.method import Codes
from roomtrace.records.provenance import ReportHeader

STATE_FILENAME = "state.msgpack"


class RunState(msgspec.Struct):
    # One whole-picture vector for each room, as int8, by finding key. Region features, from which a picture could be
    # reconstructed, are never stored.
    vectors: dict[str, bytes] = {}
    suffixes: dict[str, Sequence[str]] = {}  # The usual file name suffixes, by format name.
    # The sentences of the summary that come from containers and hosts, and do not follow from the items.
    not_searched: set[str] = set()
    cautions: set[str] = set()

    @classmethod
    def from_log(cls, log: CustodyLog, header: ReportHeader) -> RunState:
        """Return the state attached to the first entry of `log`. A version 1 report has only its `header`."""
        if STATE_FILENAME not in log.entries[0].files:
            return cls(not_searched=set(header.summary.not_searched[2:]))  # The first two were constants.
        return msgspec.msgpack.decode(log.read_attachment(log.entries[0], STATE_FILENAME), type=cls)

    def add_vectors(self, room_codes: Mapping[str, Sequence[Codes]]) -> None:
        """Store the vector of each room's first picture."""
        for key, codes in room_codes.items():
            if codes:
                vector = codes[0]["vector"]
                self.vectors[key] = np.rint(vector * (127 / np.abs(vector).max(initial=1e-9))).astype(np.int8).tobytes()

    def get_vector(self, key: str) -> NDArray[np.float32]:
        """Return the vector of the room with `key`, at unit length."""
        vector = np.frombuffer(self.vectors[key], np.int8).astype(np.float32)
        return vector / max(np.float32(np.linalg.norm(vector)), np.float32(1))

    def to_attachments(self) -> dict[str, bytes]:
        return {STATE_FILENAME: msgspec.msgpack.encode(self, order="deterministic")}
