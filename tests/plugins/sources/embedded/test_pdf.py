import zlib
from io import BytesIO

import pypdf
import pytest
from PIL import Image

from tests.plugins.decoders.samples import draw_test_room
from tests.plugins.sources.builders import encode_picture, read_bytes_as_container

FIRST, SECOND = encode_picture(1), encode_picture(2)
ROOM = draw_test_room(3, (95, 72))


def build_stream(dictionary, data):
    return b"<<%b/Length %d>>\nstream\n%b\nendstream" % (dictionary, len(data), data)


def build_image(data, filters=b"/DCTDecode", size=(96, 72), samples=b"/DeviceRGB/BitsPerComponent 8"):
    return build_stream(b"/Subtype/Image/Width %d/Height %d/Filter%b/ColorSpace%b" % (*size, filters, samples), data)


def build_pdf(xobjects, pages):
    """`pages` lists, for each page, the indices of the `xobjects` that it draws."""
    resources = b"".join(b"/X%d %d 0 R" % (index, index + 3) for index in range(len(xobjects)))
    numbers = range(len(xobjects) + 3, len(xobjects) + 3 + 2 * len(pages), 2)
    kids = b" ".join(b"%d 0 R" % number for number in numbers)
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Count %d/Kids[%b]>>" % (len(pages), kids), *xobjects]
    for number, indices in zip(numbers, pages, strict=True):
        page = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents %d 0 R/Resources<</XObject<<%b>>>>>>"
        objects += page % (number + 1, resources), build_stream(b"", b" ".join(b"/X%d Do" % i for i in indices))
    data, table = b"%PDF-1.7\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    return data + table + b"trailer<</Root 1 0 R/Size %d>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, len(data))


def rewrite_pdf(data, change):
    writer, file = pypdf.PdfWriter(clone_from=BytesIO(data)), BytesIO()
    change(writer)
    writer.write(file)
    return file.getvalue()


def test_each_distinct_jpeg_is_its_stored_bytes_with_its_pages(tmp_path):
    form = build_stream(b"/Subtype/Form/BBox[0 0 9 9]", b"/X1 Do")
    xobjects = [build_image(FIRST), build_image(zlib.compress(SECOND), b"[/FlateDecode/DCTDecode]"), form]
    result = read_bytes_as_container(tmp_path, build_pdf(xobjects, [[], [0], [0, 2], [0]]))
    assert (result.format, result.error) == ("pdf", None)
    assert result.files == {"page2/image1.jpg": FIRST, "page3/image2.jpg": SECOND}
    locations = [origin.location for origin in result.origins.values()]
    assert locations == ["page 2, image 1; also on page 3, 4", "page 3, image 2"]


@pytest.mark.parametrize(
    ("mode", "samples"),
    [
        ("RGB", b"/DeviceRGB/BitsPerComponent 8"),
        ("L", b"/DeviceGray/BitsPerComponent 8"),
        ("1", b"/DeviceGray/BitsPerComponent 1"),
    ],
)
def test_other_images_are_decoded_to_bmp(tmp_path, mode, samples):
    image = ROOM.convert(mode)
    xobject = build_image(zlib.compress(image.tobytes()), b"/FlateDecode", image.size, samples)
    result = read_bytes_as_container(tmp_path, build_pdf([xobject], [[0]]))
    [member], data = result.members, result.files["page1/image1.bmp"]
    assert (member.size, member.origin.location) == (len(data), "page 1, image 1, decoded to BMP")
    assert Image.open(BytesIO(data)).convert(mode).tobytes() == image.tobytes()


def test_an_attachment_is_listed_once(tmp_path):
    data = rewrite_pdf(build_pdf([], [[]]), lambda writer: writer.add_attachment("room.jpg", FIRST))
    assert read_bytes_as_container(tmp_path, data).files == {"attachment1/room.jpg": FIRST}


def test_a_jpeg_that_no_page_shows_is_carved(tmp_path):
    data = build_pdf([build_image(FIRST), build_image(SECOND)], [[0]])
    expected = {"page1/image1.jpg": FIRST, f"offset{data.index(SECOND)}.jpg": SECOND}
    assert read_bytes_as_container(tmp_path, data).files == expected


def test_a_truncated_document_is_carved(tmp_path):
    data = build_pdf([build_image(FIRST)], [[0]])
    result = read_bytes_as_container(tmp_path, data[: data.index(b"endstream")])
    assert list(result.files.values()) == [FIRST] and "damaged PDF" in result.error


def test_only_a_user_password_prevents_reading(tmp_path):
    data = build_pdf([build_image(FIRST)], [[0]])
    restricted = rewrite_pdf(data, lambda writer: writer.encrypt("", "owner"))
    assert read_bytes_as_container(tmp_path, restricted).files == {"page1/image1.jpg": FIRST}
    locked = rewrite_pdf(data, lambda writer: writer.encrypt("secret"))
    assert "encrypted PDF document. Decrypt it" in read_bytes_as_container(tmp_path, locked).error
