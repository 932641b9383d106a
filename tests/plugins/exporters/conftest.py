import re
from html.parser import HTMLParser

import pytest

from tests.plugins.exporters import cases


class DocumentText(str):
    """Text whose `in` operator ignores whitespace, so that line breaks do not matter."""

    def __contains__(self, phrase):
        return "".join(phrase.split()) in "".join(self.split())

    def get_section(self, start, end):
        """Return the text between the last `start` and the next `end`."""
        return DocumentText(self.rpartition(start)[2].partition(end)[0])

    def get_prefix(self, end):
        return DocumentText(self.partition(end)[0])


@pytest.fixture(scope="module", params=["html", "pdf"])
def document_format(request):
    return request.param


@pytest.fixture(scope="module")
def extract_text(document_format):
    def extract_document_text(data):
        if document_format == "pdf":
            return DocumentText(
                re.sub(r"[ \t]+", " ", "\n".join(page.extract_text() for page in cases.read_pages(data)))
            )
        parser, chunks = HTMLParser(), []
        parser.handle_data = chunks.append
        parser.feed(data.decode().partition("<main>")[2])
        return DocumentText("\n".join(chunks))

    return extract_document_text


@pytest.fixture(scope="module")
def read_document(document_format, extract_text):
    return lambda directory, **options: extract_text(cases.run_exporter(directory, document_format, **options))
