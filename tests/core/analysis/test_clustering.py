import numpy as np
import pytest

from roomtrace import Metadata, Method, Position
from roomtrace.analysis.clustering import cluster_files
from roomtrace.analysis.visits import find_visit_pairs
from roomtrace.retrieval.search import QUERY_BATCH_SIZE


class TableMethod(Method):
    """Links pictures by a table of probabilities, and counts the pairs that it scores."""

    def __init__(self, links=()):
        self.links = {frozenset(pair): probability for pair, probability in dict(links).items()}
        self.pair_count = 0

    def describe(self, picture, purpose, force=False):
        raise NotImplementedError

    def link(self, codes, others):
        self.pair_count += len(others)
        return np.array([self.links.get(frozenset((codes["index"], other["index"])), 0.0) for other in others])


def build_files(count):
    vectors = np.random.default_rng(0).standard_normal((count, 64)).astype(np.float32)
    return [[{"vector": vector / np.linalg.norm(vector), "index": index}] for index, vector in enumerate(vectors)]


def find_groups(method, files):
    clusters = cluster_files(method, files, [None] * len(files))
    return [sorted(index for view in cluster.views for index in view) for cluster in clusters]


def test_one_link_does_not_chain_two_clusters():
    links = {(0, 1): 0.99, (2, 3): 0.98, (1, 2): 0.9, (3, 4): 0.6, (5, 6): 0.4}
    assert find_groups(TableMethod(links), build_files(7)) == [[0, 1], [2, 3]]


def test_a_picture_that_agrees_with_a_cluster_joins_it():
    assert find_groups(TableMethod({(0, 1): 0.9, (0, 2): 0.7, (1, 2): 0.5}), build_files(4)) == [[0, 1, 2]]


def test_strong_leads_join_views_of_one_hotel_and_separate_those_of_two():
    method = TableMethod(dict.fromkeys([(0, 2), (1, 2), (2, 3), (4, 5)], 0.99))
    assert cluster_files(method, build_files(6), ["a", "a", "b", None, "c", "d"]) == [
        ([[0], [1]], {"same_lead"}),
        ([[2], [3]], {"visual_similarity"}),
    ]


def test_near_duplicates_do_not_displace_other_neighbours():
    files = build_files(3)
    assert find_groups(TableMethod({(0, 1): 0.9}), files + [files[0]] * 40) == [[0, 1, *range(3, 43)]]


def test_a_near_duplicate_brings_its_strong_lead_to_its_view():
    first, second = build_files(2)
    clusters = cluster_files(TableMethod(), [first, first, second], [None, "a", "a"])
    assert clusters == [([[0, 1], [2]], {"near_duplicate", "same_lead"})]
    assert cluster_files(TableMethod(), [first, first], ["a", "b"]) == []


def test_a_long_burst_is_one_view():
    noise = np.random.default_rng(1).normal(0, 0.01, (300, 64)).astype(np.float32)
    burst = [[{"vector": build_files(1)[0][0]["vector"] + row, "index": 0}] for row in noise]
    assert cluster_files(TableMethod(), burst, [None] * 300) == [([list(range(300))], {"near_duplicate"})]


def test_each_picture_is_compared_with_only_a_few():
    method = TableMethod()
    assert find_groups(method, build_files(300)) == []
    assert method.pair_count == 300 * 8


def test_threads_change_no_cluster_and_progress_reaches_its_total():
    files, steps = build_files(700), []
    method = TableMethod({(first, second): 0.9 for first in range(700) for second in range(first % 50, first, 50)})
    clusters = cluster_files(method, files, [None] * 700, jobs=3, progress=lambda *step: steps.append(step))
    assert len(clusters) > 20
    assert clusters == cluster_files(method, files, [None] * 700, jobs=1)
    done_counts = [*range(QUERY_BATCH_SIZE, 700, QUERY_BATCH_SIZE), 700]
    assert steps == [(offset + done_count, 1400) for offset in (0, 700) for done_count in done_counts]


def test_a_visit_joins_pictures_unless_their_strong_leads_differ():
    visit_pairs = [(0, 1), (1, 2), (2, 3)]
    assert cluster_files(TableMethod(), build_files(4), ["a", None, "b", None], visit_pairs) == [
        ([[0], [1]], {"capture_time_and_camera"}),
        ([[2], [3]], {"capture_time_and_camera"}),
    ]


@pytest.mark.parametrize(
    ("other", "is_visit"),
    [
        (Metadata("Acme", "X1", "2026-11-01T22:25:00"), True),
        (Metadata("ACME", "X1", "2026-11-01T22:05:00+01:00", Position(50.001, 8)), True),
        (Metadata("Acme", "X1", "2026-11-01T22:31:00"), False),
        (Metadata("Acme", "X2", "2026-11-01T22:11:00"), False),
        (Metadata("Acme", "X1", "2026-11-01T22:11:00", Position(50.1, 8)), False),
        (Metadata("Acme", "X1", "not a time"), False),
        (Metadata("Acme", "X1"), False),
    ],
)
def test_a_visit_is_one_camera_within_minutes_and_metres(other, is_visit):
    first = Metadata("Acme", "X1", "2026-11-01T22:10:00", Position(50, 8))
    assert len(list(find_visit_pairs([first, other]))) == is_visit


@pytest.mark.parametrize(
    "metadata",
    [
        Metadata(captured="2026-11-01T22:10:00"),
        Metadata("Acme", "X1", "2000-01-01T00:02:10"),
        Metadata("Acme", "X1", "2026-11-01T00:00:00"),
    ],
)
def test_an_unknown_camera_or_a_reset_clock_makes_no_visit(metadata):
    assert list(find_visit_pairs([metadata, metadata])) == []
