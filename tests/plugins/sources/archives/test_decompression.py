import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomtrace_plugins.sources.archives import decompression
from roomtrace_plugins.sources.archives.tar import CODECS
from roomtrace_plugins.sources.streams import open_stream, slice_stream
from tests.plugins.sources.archives.test_tar import CODECS as MODULES

DATA = bytes(random.Random(0).choices(b"abcdefgh", k=100_000)) + bytes(20_000)


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "BLOCK_BYTES": 200,
            "INPUT_BYTES": 64,
            "MAX_CACHED_BLOCKS": 4,
            "MAX_CHECKPOINTS": 8,
        }.items():
            patch.setattr(decompression, name, value)
        yield


def open_decompressed(codec):
    compressed = MODULES[codec].compress(DATA[:777]) + MODULES[codec].compress(DATA[777:])
    source, reads = slice_stream(io.BytesIO(compressed), len(compressed)), []
    magic, factory = CODECS[codec]
    data = decompression.SeekableDecompressor(
        lambda offset, count: reads.append(count) or source(offset, count), factory, magic=magic
    )
    return open_stream(data.read_at, len(DATA)), lambda: sum(reads) / len(compressed)


@given(st.sampled_from(list(CODECS)), st.lists(st.tuples(st.integers(0, 125_000), st.integers(0, 900)), max_size=8))
def test_reads_in_any_order_give_the_data(codec, reads):
    stream, _ = open_decompressed(codec)
    for offset, count in reads:
        stream.seek(offset)
        assert stream.read(count) == DATA[offset : offset + count]


@pytest.mark.parametrize("codec", CODECS)
def test_reading_each_large_member_twice_stays_linear(codec):
    stream, count_passes = open_decompressed(codec)
    for factory in range(0, len(DATA), 10_000):
        for _ in range(2):
            stream.seek(factory)
            assert stream.read(10_000) == DATA[factory : factory + 10_000]
    assert count_passes() < 3.5
