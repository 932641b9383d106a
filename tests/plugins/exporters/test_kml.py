import html
from xml.etree import ElementTree

from msgspec.structs import replace

from tests.plugins.exporters import cases
from tests.plugins.exporters.cases import build_item, build_ranking

KML = {"": "http://www.opengis.net/kml/2.2"}


def parse_document(directory):
    return ElementTree.fromstring(cases.run_exporter(directory, "kml")).find("Document", KML)


def get_text(element, path):
    return element.findtext(path, namespaces=KML)


def test_leads_stand_apart_from_other_hotels_from_decisions_and_from_recorded_positions(tmp_path):
    document = parse_document(cases.write_reviewed_report(tmp_path))
    layers = [
        (get_text(layer, "visibility"), [get_text(placemark, "name") for placemark in layer.iterfind("Placemark", KML)])
        for layer in document.iterfind("Folder", KML)
    ]
    assert layers == [
        ("1", ["Strong lead: Inn 1 (hotel 1)", "Strong lead: Inn 5 (hotel 5)"]),
        ("1", ["Possible lead: Inn 9 (hotel 9)"]),
        ("0", [f"Not a lead: Inn {hotel} (hotel {hotel})" for hotel in (2, 3, 4, 6, 7)]),
        ("1", ["Examiner's decision: rejected, Inn 5 (hotel 5)", "Examiner's decision: confirmed, Inn 1 (hotel 1)"]),
        ("1", ["Recorded in file: disk.E01/gone.jpg"]),
    ]
    placemarks = document.findall(".//Placemark", KML)
    assert "not an identification" in get_text(placemarks[0], "description")
    assert "Exhibit 1, DCIM/bed.jpg: rank 1" in get_text(placemarks[0], "description")
    assert get_text(placemarks[-1], "Point/coordinates") == "-6.2600000,53.3500000"
    assert "Possible lead: the chain Sleepwell" in get_text(document, "description")


def test_a_lead_without_a_position_and_a_run_cut_short_are_declared(tmp_path):
    unpositioned = (replace(build_ranking(1)[0], position=None),)
    document = parse_document(
        cases.write_report(tmp_path, [build_item("a.jpg", lead="strong", candidates=unpositioned)], cut_short=True)
    )
    assert document.findall(".//Placemark", KML) == []
    assert "for want of a position: Strong lead: Inn 1 (hotel 1)" in get_text(document, "description")
    assert "cut short" in get_text(document, "description")


def test_names_stay_text_in_the_xml_and_in_its_balloons(tmp_path):
    names = (*cases.INJECTION_STRINGS, *cases.SCRIPTS)
    document = parse_document(cases.write_report_with_names(tmp_path, (*names, "nul\0\ufffe")))
    placemarks = document.find("Folder", KML).findall("Placemark", KML)
    for name, placemark in zip((*names, "nul[U+0000][U+FFFE]"), placemarks, strict=True):
        assert name in get_text(placemark, "name")
        assert name in html.unescape(get_text(placemark, "description"))
    balloons = [element.text for element in document.iterfind(".//description", KML)]
    assert "<" not in "".join(balloons).replace("<br>", "")


def test_a_crowded_balloon_says_what_it_leaves_out(tmp_path):
    items = [build_item(f"{index}.jpg", lead="strong", candidates=build_ranking(1)) for index in range(30)]
    description = get_text(parse_document(cases.write_report(tmp_path, items)), "Folder/Placemark/description")
    assert description.count("Exhibit") == 19
    assert description.endswith("Abridged: and 11 more.")
