import base64
from email.message import EmailMessage

import pytest

from roomtrace import Entry, Reader, Unreadable
from tests.plugins.sources.builders import encode_picture, read_bytes_as_container

FIRST, SECOND = encode_picture(1), encode_picture(2)


def build_message(attachments, body="From the desk: see attached.\nFrom me\n"):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@example.org", "room"
    message.set_content(body)
    for name, data in attachments:
        message.add_attachment(data, "image", "jpeg", filename=name)
    return message


def get_locations(result):
    return {path: origin.location for path, origin in result.origins.items()}


@pytest.mark.parametrize(
    "convert",
    [bytes, lambda data: data.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf".__add__, b"1234   \n".__add__],
    ids=["LF", "CRLF", "BOM", "EMLX"],
)
def test_attachments_have_their_names_and_part_numbers(tmp_path, convert):
    message = build_message([("..\\חדר.jpg", FIRST), ("חדר.jpg", SECOND), (None, FIRST)])
    result = read_bytes_as_container(tmp_path, convert(message.as_bytes()))
    assert (result.format, result.error) == ("eml", None)
    assert result.files == {"חדר.jpg": FIRST, "part3/חדר.jpg": SECOND, "part4.jpg": FIRST}
    assert list(get_locations(result).values()) == ["part 2", "part 3", "part 4"]


def test_a_forwarded_message_gives_its_attachments(tmp_path):
    message = build_message([])
    message.add_attachment(build_message([("room.jpg", FIRST)]))
    result = read_bytes_as_container(tmp_path, message.as_bytes())
    assert (result.files, get_locations(result)) == ({"room.jpg": FIRST}, {"room.jpg": "part 2.2"})


def test_a_forwarded_message_in_base64_is_a_file(tmp_path):
    forwarded = build_message([("room.jpg", FIRST)]).as_bytes()
    data = build_message([("old.eml", forwarded)]).as_bytes().replace(b"image/jpeg", b"message/rfc822")
    assert read_bytes_as_container(tmp_path, data).files == {"old.eml": forwarded}


def test_a_body_is_a_member_only_if_it_embeds_a_picture(tmp_path):
    message = build_message([])
    page = f'<img src="data:image/jpeg;base64,{base64.b64encode(FIRST).decode()}">\n'
    message.add_alternative(page, "html", cte="quoted-printable")
    assert read_bytes_as_container(tmp_path, message.as_bytes()).files == {"part2.html": page.encode()}


def test_a_mailbox_gives_each_message_with_its_offset(tmp_path):
    messages = [
        build_message([]),
        build_message([("a.jpg", FIRST)], "long\n" * 300_000),
        build_message([("a.jpg", SECOND)]),
    ]
    entries = [b"From a@example.org Thu Jan  1 00:00:00 2026\n" + message.as_bytes() + b"\n" for message in messages]
    result = read_bytes_as_container(tmp_path, b"".join(entries))
    assert (result.format, result.files) == ("mbox", {"message2/a.jpg": FIRST, "message3/a.jpg": SECOND})
    assert get_locations(result)["message3/a.jpg"] == f"message 3 (byte offset {len(entries[0] + entries[1])}), part 2"


def test_a_saved_page_names_its_pictures_by_url_and_keeps_binary_parts_intact(tmp_path):
    page = (
        b"From: <Saved by Blink>\r\nMIME-Version: 1.0\r\nContent-Type: multipart/related; boundary=B\r\n\r\n"
        b"--B\r\nContent-Type: text/html\r\n\r\n<img>\r\n--B\r\nContent-Type: image/png\r\n"
        b"Content-Transfer-Encoding: binary\r\nContent-Location: https://example.org/a/room%%201.png?w=9\r\n\r\n%b\r\n--B--\r\n"
    )
    result = read_bytes_as_container(tmp_path, page % encode_picture(format="PNG"))
    assert (result.format, result.files) == ("mhtml", {"room 1.png": encode_picture(format="PNG")})


def test_a_message_past_the_size_limit_has_the_reason_code_of_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("roomtrace_plugins.sources.embedded.mail.MAX_MESSAGE_BYTES", 100)
    (path := tmp_path / "a.eml").write_bytes(bytes(build_message([("a.jpg", FIRST)])))
    entry = Entry(path.name, path.stat().st_size, local=str(path))
    with pytest.raises(Unreadable) as raised, Reader() as reader, reader.open_container(entry) as container:
        list(container.members())
    assert raised.value.reason_code == "limit"
    mailbox = b"From a@example.com Mon Jan  1 00:00:00 2024\n" + path.read_bytes()
    assert [member.reason_code for member in read_bytes_as_container(tmp_path, mailbox).members] == ["limit"]
