import sys
from collections import Counter

import pytest

from roomtrace import RoomtraceError
from roomtrace.dataset.directory_scan import scan_gallery

HOTELS_50K = "3/391/traffickcam/1.jpg 3/392/travel_website/2.jpg -1/7/traffickcam/3.jpg"
CHAIN_TREE = "ibis/391/1.jpg ibis/392/1.jpg hilton/7/1.jpg"


@pytest.fixture
def create_tree(tmp_path):
    def create_files(paths):
        for path in paths.split():
            (tmp_path / "root" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "root" / path).write_text("" if "empty" in path else "x")
        return tmp_path / "root"

    return create_files


def get_chains(tree):
    return {photograph.hotel: photograph.chain for photograph in tree.photographs}


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("007/a.jpg 7/a.jpg", {"007": None, "7": None}),
        ("ritz/101/a.jpg ritz/102/a.jpg savoy/a.jpg", {"ritz": None, "savoy": None}),
        ("ritz/Bedroom/a.jpg ritz/room_214/a.jpg savoy/2024-05-01/a.jpg", {"ritz": None, "savoy": None}),
        ("ritz/bedroom/a.jpg ritz/bathroom/a.jpg", {"ritz": None}),
        ("ritz/2019/05/a.jpg savoy/2020/05/a.jpg", {"ritz": None, "savoy": None}),
        ("ritz/suite/day/a.jpg ritz/twin/day/a.jpg savoy/suite/day/a.jpg", {"ritz": None, "savoy": None}),
        ("ritz/suite/day/a.jpg savoy/twin/day/a.jpg", {"ritz": None, "savoy": None}),
        (HOTELS_50K, {"391": "3", "392": "3", "7": None}),
        ("3/391/web/1.jpg 4/392/phone/2.jpg", {"391": "3", "392": "4"}),
        ("ibis/a/web/1.jpg ibis/b/web/2.jpg hilton/c/phone/3.jpg", {"a": "ibis", "b": "ibis", "c": "hilton"}),
        ("391/traffickcam/1.jpg 392/travel_website/2.jpg", {"391": None, "392": None}),
    ],
)
def test_hotels_and_chains_come_from_directory_names(create_tree, paths, expected):
    tree = scan_gallery(create_tree(paths))
    assert [photograph.path for photograph in tree.photographs] == sorted(paths.split())
    assert get_chains(tree) == expected


@pytest.mark.parametrize(
    ("paths", "known_ids", "message"),
    [
        (CHAIN_TREE, (), "'hilton' is a chain and '7' one of its hotels.*--layout chains.*--layout hotels"),
        ("3/391/1.jpg 3/392/1.jpg -1/7/1.jpg", (), "--layout chains.*--layout hotels"),
        ("ibis/a/1.jpg ibis/a/2.jpg ibis/logo.jpg hilton/b/1.jpg", (), "--layout chains.*--layout hotels"),
        ("bedroom/1.jpg bathroom/1.jpg", (), "one hotel, 'root'.*--layout single-hotel.*--layout hotels"),
        ("ibis/a/1.jpg ibis/b/1.jpg savoy/1.jpg", (), "--layout chains.*--layout hotels"),
        ("bedroom/1.jpg terrace/1.jpg", (), "--layout single-hotel.*--layout hotels"),
        ("101/1.jpg 102/1.jpg", ["root", "101", "102"], "--layout single-hotel.*'101' is a hotel"),
    ],
)
def test_an_ambiguous_tree_is_refused_with_both_readings(create_tree, paths, known_ids, message):
    with pytest.raises(RoomtraceError, match=f"is ambiguous.*{message}"):
        scan_gallery(create_tree(paths), known_ids=known_ids)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"layout": "chains"}, {"391": "ibis", "392": "ibis", "7": "hilton"}),
        ({"known_ids": ["391", "7"]}, {"391": "ibis", "392": "ibis", "7": "hilton"}),
        ({"layout": "hotels"}, {"ibis": None, "hilton": None}),
        ({"known_ids": ["ibis", "hilton"]}, {"ibis": None, "hilton": None}),
        ({"layout": "single-hotel"}, {"root": None}),
    ],
)
def test_the_layout_or_the_known_ids_resolve_an_ambiguous_tree(create_tree, options, expected):
    assert get_chains(scan_gallery(create_tree(CHAIN_TREE), **options)) == expected


def test_hotels_of_two_chains_with_one_name_are_not_merged(create_tree):
    with pytest.raises(RoomtraceError, match="has hilton/paris and ibis/paris"):
        scan_gallery(create_tree("ibis/paris/1.jpg hilton/paris/1.jpg"), "chains")


def test_excluded_files_are_counted_by_reason(create_tree):
    others = "a/Thumbs.db a/._1.jpg __MACOSX/a/1.jpg a/1_mask.png a/masks/1.png a/empty.jpg a/2.jpg.part a/n.txt x.png"
    tree = scan_gallery(create_tree(f"a/1.jpg b/no-suffix {others}"))
    assert [photograph.path for photograph in tree.photographs] == ["a/1.jpg", "b/no-suffix"]
    assert Counter(tree.excluded_files.values()) == {
        "a document": 1,
        "a hidden or system file": 3,
        "a mask": 2,
        "an empty file": 1,
        "an unfinished download": 1,
        "not in a hotel's directory": 1,
    }


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ("1.jpg 2.jpg", "wrong level.*Give the directory above it"),
        ("traffickcam/1.jpg travel_website/2.jpg", "wrong level.*Give the directory above it"),
        ("set/a/1.jpg set/b/1.jpg", r"wrong level.*Give \S+set\."),
        ("gallery/a/1.jpg queries/1.jpg", r"wrong level.*Give \S+gallery\."),
        (" ".join(f"images/train/{path}" for path in HOTELS_50K.split()), r"wrong level.*Give \S+images.train\."),
        ("a/Thumbs.db", "holds no photographs"),
    ],
)
def test_the_wrong_level_is_refused_with_the_right_one(create_tree, paths, message):
    with pytest.raises(RoomtraceError, match=message):
        scan_gallery(create_tree(paths))


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_links_are_followed_but_not_in_cycles(create_tree):
    root = create_tree("a/1.jpg")
    (root / "b").symlink_to("a")
    (root / "loop").symlink_to(".")
    (root / "broken").symlink_to("nowhere")
    tree = scan_gallery(root)
    assert [photograph.path for photograph in tree.photographs] == ["a/1.jpg", "b/1.jpg"]
    assert tree.excluded_files == {"broken": "a broken link", "loop": "a link to a directory above it"}
