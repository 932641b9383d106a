import os
import pickle
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from roomtrace_integrations.worker import spool


@given(st.lists(st.binary(max_size=70), max_size=8), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 99))))
def test_any_range_reads_back_from_memory_or_disk(pieces, ranges):
    content = b"".join(pieces)
    with tempfile.TemporaryDirectory() as directory, mock.patch.object(spool, "MAX_MEMORY_BYTES", 40):
        file_spool = spool.Spool(Path(directory))
        for piece in pieces:
            file_spool.write(piece)
        stored_contents = [path.read_bytes() for path in Path(directory).iterdir()]
        assert list(map(len, stored_contents)) == [len(content)] * (len(content) > 40)
        assert content not in stored_contents
        for offset, byte_count in ranges:
            with pickle.loads(pickle.dumps(file_spool.create_opener()))() as stream:
                stream.seek(offset)
                assert stream.read(byte_count) == content[offset : offset + byte_count]
                assert stream.seek(0, os.SEEK_END) == len(content)
        file_spool.delete_file()
        assert not any(Path(directory).iterdir())
