from msgspec.structs import replace

from roomtrace import Container, Entry, Hashes, Member, Origin
from roomtrace.ingest.container_listing import (
    EXPANSION_LIMIT_REASON,
    MAX_NESTING_DEPTH,
    MEMBER_LIMIT_REASON,
    MEMBER_OVERHEAD_BYTES,
    list_container,
)

ARCHIVE = Entry("a.zip", 160, source=2, local="a.zip")


class ListedContainer(Container):
    format = "zip"

    def __init__(self, members):
        self._members = members

    def members(self):
        return self._members

    def open(self, key):
        raise NotImplementedError


def list_members(entry, *members):
    return list_container(entry, lambda: Hashes("0" * 32, "0" * 40, "0" * 64), ListedContainer(members))


def test_a_members_path_leads_through_its_container():
    member = Member("caf\udce9.jpg", "key", 5, Origin(deleted=True, device_path="/caf\udce9.jpg"))
    [entry] = list_members(ARCHIVE, member).members
    assert (entry.path, entry.size, entry.source, entry.local) == ("a.zip/caf\\udce9.jpg", 5, 2, "a.zip")
    assert (entry.containers[0].member, entry.origin) == ("key", Origin(deleted=True, device_path="/caf\\udce9.jpg"))


def test_a_member_inherits_its_containers_marks_but_not_its_location():
    marks = Origin(carved=True, unallocated=True, media_id=0, source_id="JD/1")
    archive = replace(ARCHIVE, origin=replace(marks, location="byte offset 5", offset=5))
    assert list_members(archive, Member("a", "0", 5)).members[0].origin == marks


def test_a_bomb_is_refused_and_the_other_members_divide_the_remaining_limits():
    unit = MEMBER_OVERHEAD_BYTES
    members = [Member("bomb", "0", 1 << 40), Member("a", "1", unit), Member("b", "2", 5 * unit)]
    bomb, *others = list_members(replace(ARCHIVE, expansion_limit_bytes=12 * unit, member_limit=103), *members).members
    assert (bomb.failure_reason, bomb.reason_code) == (EXPANSION_LIMIT_REASON, "limit")
    limits = [(entry.failure_reason, entry.expansion_limit_bytes, entry.member_limit) for entry in others]
    assert limits == [(None, unit, 29), (None, 3 * unit, 54)]


def test_a_container_past_the_member_limit_is_refused_whole():
    members = [Member("a", str(index), 0) for index in range(2011)]
    assert len(list_members(ARCHIVE, *members[:-1]).members) == 2010
    listing = list_members(ARCHIVE, *members)
    assert (listing.members, listing.finding.status, listing.finding.reason) == ([], "failed", MEMBER_LIMIT_REASON)


def test_nesting_ends_at_its_limit():
    entry = ARCHIVE
    while not entry.failure_reason:
        [entry] = list_members(entry, Member("a.zip", "0", 10)).members
    assert len(entry.containers) == MAX_NESTING_DEPTH + 1
    assert "more than 12 containers deep" in entry.failure_reason
