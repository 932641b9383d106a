import json

import jsonschema
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from roomtrace import Position, Update
from roomtrace.records.base import escape_surrogates, unescape_surrogates
from roomtrace.utils.files import load_schema
from scripts.generate_schemas import build_schemas


@given(st.lists(st.sampled_from(["\\", "u", "dcff", "005c", "\udcff", "é", "a"])).map("".join))
@example("\\udcff")
def test_escaped_names_are_valid_unicode_and_lose_nothing(name):
    assert unescape_surrogates(escape_surrogates(name).encode().decode()) == name


def test_ordinary_names_are_not_escaped():
    assert escape_surrogates("C:\\users\\u1234\\é.jpg") == "C:\\users\\u1234\\é.jpg"


def test_distance_from_paris_to_new_york():
    assert round(Position(48.8566, 2.3522).compute_distance_km(Position(40.7128, -74.006))) == 5837


@pytest.mark.parametrize("name", ["report", "manifest", "comparison"])
def test_the_published_schemas_are_those_of_the_records(name):
    assert load_schema(name) == json.loads(json.dumps(build_schemas()[name]))
    jsonschema.Draft202012Validator.check_schema(load_schema(name))


def test_a_manifest_fits_its_schema(colour_index):
    jsonschema.validate(json.loads((colour_index / "manifest.json").read_bytes()), load_schema("manifest"))


@pytest.mark.parametrize(
    "edit",
    [
        lambda item: item.update(extra=1),
        lambda item: item.pop("palette"),
        lambda item: item.update(lead="certain"),
        lambda item: item.update(status="failed", reason=None),
        lambda item: item["hashes"].update(md5="xyz"),
    ],
)
def test_a_report_fits_its_schema_and_an_edited_one_does_not(report_dir, edit):
    report = json.loads((report_dir / "report.json").read_bytes())
    validator = jsonschema.Draft202012Validator(load_schema("report"))
    validator.validate(report)
    edit(report["items"][0])
    assert not validator.is_valid(report)


def test_a_changed_match_with_an_earlier_case_is_worded_as_a_link():
    update = Update("a.jpg", "possible", "strong", 3, "391", "2024-17/exhibit-5")
    assert update.describe_change() == (
        "Exhibit 3 now has a strong link to case 2024-17/exhibit-5. Before, it had a possible lead to hotel 391."
    )
