import base64
import sqlite3
from contextlib import closing

import pytest

from tests.plugins.sources.builders import encode_picture, make_noise, read_bytes_as_container, read_container

# From a cell that fits its page to one with a long chain of overflow pages.
PICTURES = [encode_picture(hotel, size=(60 * hotel, 48 * hotel), quality=95) for hotel in range(1, 7)]
PICTURES += [encode_picture(format=format, size=(200, 150), lossless=True) for format in ("PNG", "WEBP")]
TABLE = "CREATE TABLE thumbs (id INTEGER PRIMARY KEY, note TEXT, data BLOB, tail TEXT)"


def create_database(path, script, rows=(), later_script=""):
    connection = sqlite3.connect(path, autocommit=True)
    connection.create_collation("LOCALIZED", lambda first, second: 0)
    connection.executescript(f"PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF; {script}")
    for row in rows:
        connection.execute(f"INSERT INTO thumbs VALUES ({', '.join('?' * len(row))})", row)
    connection.executescript(later_script)
    return connection


def list_rows(pictures):
    return [(index, "note", picture, "tail") for index, picture in enumerate(pictures, 1)]


@pytest.mark.parametrize(
    "pragma", ["page_size = 512", "page_size = 4096", "page_size = 65536", "auto_vacuum = 1", "encoding = 'UTF-16be'"]
)
def test_each_blob_is_a_member_once_with_its_table_row_and_column(tmp_path, pragma):
    rows = list_rows(PICTURES) + [(100 + index, "text " * 80, make_noise(300, index), None) for index in range(200)]
    script = f"PRAGMA {pragma}; {TABLE}; CREATE INDEX by_data ON thumbs (data); CREATE VIEW v AS SELECT * FROM thumbs"
    create_database(tmp_path / "a", script, rows).close()
    result = read_container(tmp_path / "a")
    assert (result.format, list(result.files.values()), result.error) == ("sqlite", PICTURES, None)
    assert result.origins["thumbs/7/data.png"].location == "table thumbs, row 7, column data"
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


@pytest.mark.parametrize(
    ("columns", "row", "path"),
    [
        ('(a TEXT COLLATE LOCALIZED, v AS (a), "b/""c" BLOB)', ("x", PICTURES[2]), 'thumbs/1/b_"c.jpg'),
        ("(data BLOB, name TEXT PRIMARY KEY) WITHOUT ROWID", (PICTURES[2], "room"), "thumbs/room/data.jpg"),
        ("(id INTEGER PRIMARY KEY, data)", (-5, PICTURES[2]), "thumbs/-5/data.jpg"),
        ("(data)", (b"bplist00" + PICTURES[2] + b"trailer",), "thumbs/1/data-offset8.jpg"),
        ("(data)", (base64.encodebytes(PICTURES[2]).decode(),), "thumbs/1/data.jpg"),
        ("(data)", ("data:image/jpeg;base64," + base64.b64encode(PICTURES[2]).decode(),), "thumbs/1/data-offset23.jpg"),
    ],
    ids=["odd columns", "without rowid", "negative rowid", "wrapped", "Base64", "data URI"],
)
def test_kinds_of_table_and_value(tmp_path, columns, row, path):
    create_database(tmp_path / "a", f"CREATE TABLE thumbs {columns}", [row]).close()
    assert read_container(tmp_path / "a").files == {path: PICTURES[2]}


@pytest.mark.parametrize(
    ("deletion", "expected"),
    [("DELETE FROM thumbs WHERE id = 8", PICTURES[7:]), ("DROP TABLE thumbs", PICTURES)],
    ids=["row", "table"],
)
def test_deleted_rows_are_reassembled_from_free_pages(tmp_path, deletion, expected):
    # The first page to be freed becomes the list of free pages, so another table's are freed first.
    script = f"{TABLE}; CREATE TABLE other AS SELECT zeroblob(9000)"
    create_database(tmp_path / "a", script, list_rows(PICTURES), f"DELETE FROM other; {deletion}").close()
    result = read_container(tmp_path / "a")
    recovered = {result.files[path] for path, origin in result.origins.items() if origin.carved and origin.unallocated}
    assert recovered == set(expected)
    assert (len(result.members), result.error) == (len(PICTURES), None)


def test_a_write_ahead_log_gives_each_picture_once(tmp_path):
    script = f"PRAGMA journal_mode = WAL; {TABLE}"
    with closing(create_database(tmp_path / "a", script, list_rows(PICTURES), "DELETE FROM thumbs WHERE id = 4")):
        result = read_container(tmp_path / "a-wal")
    assert (result.format, sorted(result.files.values())) == ("sqlite-wal", sorted(PICTURES))
    assert all(origin.carved and origin.location.startswith("frame ") for origin in result.origins.values())


def test_a_database_without_its_schema_is_carved(tmp_path):
    create_database(tmp_path / "a", TABLE, list_rows(PICTURES)).close()
    data = (tmp_path / "a").read_bytes()
    result = read_bytes_as_container(tmp_path, data[:100].ljust(4096, b"\0") + data[4096:])
    assert sorted(result.files.values()) == sorted(PICTURES) and "damaged or truncated SQLite" in result.error
    assert {origin.unallocated for origin in result.origins.values()} == {None}
