import pytest

from roomtrace_plugins.exporters.formatting import format_frame_time
from tests.plugins.exporters.cases import build_item


@pytest.mark.parametrize(
    ("format_name", "expected"), [("TIFF", "page 3"), ("HEIC", "page 3"), ("AVIF", "0:02.0"), ("MP4", "0:02.0")]
)
def test_only_a_paged_format_gives_a_frame_as_a_page(format_name, expected):
    assert format_frame_time(build_item("a", format=format_name), 2.0) == expected
