import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomtrace import Hotel, Index, Position, RoomtraceError
from roomtrace.dataset.hotel_metadata import HotelList, read_hotel_ids, read_hotels

CLEAN_CSV = """hotel_id,hotel_name,chain_name,latitude,longitude
007,Hôtel du Théâtre,Ibis,48.8584,2.2945
7,"Müller's Inn, Süd",,-33.865,151.209
"""
SEMICOLON_CSV = """Hotel ID;Hotel Name;Chain;Latitude;Longitude
007;Hôtel du Théâtre;Ibis;48,8584;2,2945
7;Müller's Inn, Süd;;-33,865;151,209
"""
EXPECTED_HOTELS = {
    "007": Hotel("007", "Hôtel du Théâtre", "Ibis", Position(48.8584, 2.2945)),
    "7": Hotel("7", "Müller's Inn, Süd", None, Position(-33.865, 151.209)),
}
VARIANTS = {
    "clean": CLEAN_CSV,
    "CSV UTF-8": "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
    "semicolons and decimal commas": SEMICOLON_CSV,
    "tabs": SEMICOLON_CSV.replace(";", "\t"),
    "carriage returns": CLEAN_CSV.replace("\n", "\r"),
    "a title and blank rows": "Hotels, north;;;;\n;;;;\n" + SEMICOLON_CSV.replace("\n", "\n;;;;\n\n"),
    "a separator line": f"sep=;\n{SEMICOLON_CSV}",
    "two lists joined": SEMICOLON_CSV + SEMICOLON_CSV.splitlines()[0],
    "padding": SEMICOLON_CSV.replace(";", " ; ").replace("\n", ";;\n"),
    "hemispheres": CLEAN_CSV.replace("-33.865,151.209", "33.865° S,151.209 e"),
    "a code block": f"```csv\n{CLEAN_CSV}```",
    "a full-width point": CLEAN_CSV.replace("48.8", "48\N{FULLWIDTH FULL STOP}8"),
    "a total": CLEAN_CSV + "Total,,,14.9934,153.5035",
    "a count in another column": SEMICOLON_CSV + ";Gesamtergebnis:;2;;",
    "another order": (
        "LON,NAME,ID,Brand,LAT (deg)\n"
        "2.2945,Hôtel du Théâtre,007,Ibis,48.8584\n"
        '151.209,"Müller\'s Inn, Süd",7,n/a,\N{MINUS SIGN}33.865'
    ),
}


@pytest.fixture
def write_list(tmp_path):
    def write_file(data):
        (tmp_path / "hotels.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / "hotels.csv"

    return write_file


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_of_a_list_gives_the_same_hotels(write_list, variant):
    assert read_hotels(write_list(VARIANTS[variant])).hotels == EXPECTED_HOTELS


def test_a_hotel_may_be_called_total(write_list):
    hotels = read_hotels(write_list("id,name\ntotal,Total Inn\n8,Total")).hotels
    assert hotels == {"total": Hotel("total", "Total Inn"), "8": Hotel("8", "Total")}


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "L\N{RIGHT SINGLE QUOTATION MARK}Étoile \N{EN DASH} Château"),
        ("cp1257", "Viešbutis Žvaigždė"),
        ("cp1251", "Гостиница Москва"),
        ("cp932", "東京ステーションホテル"),
        ("utf-16", "Hôtel"),
        ("utf-16-le", "Hotel"),
    ],
)
def test_another_encoding_is_refused_until_it_is_named(write_list, encoding, name):
    path = write_list(f"id;name\r\n1;{name}\r\n".encode(encoding))
    with pytest.raises(RoomtraceError, match=r"hotels\.csv is not valid UTF-8.*'CSV UTF-8'.*--encoding"):
        read_hotels(path)
    assert read_hotels(path, encoding).hotels == {"1": Hotel("1", name)}


@pytest.mark.parametrize("encoding", ["ansi-ish", "base64"])
def test_an_unknown_encoding_is_named(write_list, encoding):
    with pytest.raises(RoomtraceError, match=f"'{encoding}' is unknown"):
        read_hotels(write_list(CLEAN_CSV), encoding)


def test_extra_columns_are_kept_and_updated_by_heading(write_list):
    text = 'id,Address,name,Phone,,Phone\n1,"1 Main St,\nLeeds",Ritz,0113 496,x,0114\n2,,Savoy'
    hotels = read_hotels(write_list(text)).hotels
    assert hotels["1"].details == {"Address": "1 Main St, Leeds", "Phone": "0113 496", "Phone (6)": "0114"}
    assert hotels["2"].details == {}
    update = read_hotels(write_list("id,PHONE,Phone (6),Email\n1,999,,desk@ritz.example"))
    assert update.update_hotel(hotels["1"], update.hotels["1"]) == Hotel(
        "1", "Ritz", details={"Address": "1 Main St, Leeds", "PHONE": "999", "Email": "desk@ritz.example"}
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"Title\n\n{CLEAN_CSV}007,Again", "row 6: duplicate id: '007' is also in row 4"),
        (CLEAN_CSV + "8,,,91,0", "row 4: the latitude '91' is not a number of degrees from -90 to 90"),
        (CLEAN_CSV + "8,,,1,nan", "row 4: the longitude 'nan'"),
        (CLEAN_CSV + "8,,,1,", "row 4: the longitude ''"),
        (CLEAN_CSV + "8,,,1 E,2 N", "row 4: the latitude '1 E'"),
        (SEMICOLON_CSV + "8;;;48.858.400;2", "row 4: the latitude '48.858.400'"),
        (CLEAN_CSV + "8,,,48,85,2,29", "row 4: it has more than 5 cells"),
        (CLEAN_CSV + '8,"Open,,1,2\n9,Next,,1,2', "row 4: a quote is opened and not closed"),
        ('id,name,address\n8,Ritz,"1 Main St\n9,Next,2 Main St', "row 2: a quote is opened and not closed"),
        (CLEAN_CSV + ",Nameless", "row 4: it has no hotel_id"),
        (CLEAN_CSV.splitlines()[0], "lists no hotels"),
        ("007,Ritz", "no header row that names hotel_id"),
        (b"PK\x03\x04" + bytes(range(256)), "If it is a workbook"),
    ],
)
def test_an_error_names_the_file_and_the_row(write_list, data, message):
    with pytest.raises(RoomtraceError, match=rf"hotels\.csv.*{message}"):
        read_hotels(write_list(data))


def test_hotels_50k_gets_chain_names_from_the_adjacent_file(shared):
    hotels = read_hotels(shared / "hotels50k" / "hotel_info.csv").hotels
    assert len(hotels) == 50_000
    assert hotels["392"] == Hotel("392", "Hilton Hangzhou Qiandao Lake Resort", "Hilton", Position(29.60819, 119.0729))
    assert not {"-1", "unknown"} & {hotel.chain for hotel in hotels.values()}


@pytest.mark.parametrize("data", ["007\r\n\r\n 7 \r\n007", "ID\n007\n7\nTotal: 2", SEMICOLON_CSV])
def test_hotel_ids_come_from_plain_lines_or_a_list(write_list, data):
    assert read_hotel_ids(write_list(data)) == ("007", "7")


HOTEL_IDS = st.sets(st.sampled_from(["7", "07", "007", "8", "ritz", "Ritz"]))


@given(HOTEL_IDS, HOTEL_IDS)
def test_a_row_labels_at_most_one_hotel_and_never_one_that_has_its_own_row(row_ids, hotel_ids):
    try:
        rows = HotelList(hotels={row_id: Hotel(row_id) for row_id in row_ids}).match_rows(hotel_ids)
    except RoomtraceError:
        assert not hotel_ids <= row_ids
    else:
        assert len({row.id for row in rows.values()}) == len(rows)
        assert all(rows[hotel_id].id == hotel_id for hotel_id in hotel_ids & row_ids)


def test_a_build_restores_dropped_zeros_and_names_unlisted_hotels(cli, gallery, write_list, tmp_path):
    for name, source in ("007", "h00"), ("12", "h01"), ("Ritz", "h02"):
        shutil.copytree(gallery / source, tmp_path / "gallery" / name)
    hotels = write_list("id;name\n7;Žvaigždė\nRITZ;Ritz".encode("cp1257"))
    options = "--index", tmp_path / "index", "--method", "colour", "--keep-all", "--jobs", 1, "--encoding", "cp1257"
    result = cli("index", "build", tmp_path / "gallery", *options, "--hotels", hotels)
    assert "hotels.csv: 1, such as '12'" in result.stderr
    assert [hotel.name for hotel in Index(tmp_path / "index").gallery.hotels] == ["Žvaigždė", None, "Ritz"]
