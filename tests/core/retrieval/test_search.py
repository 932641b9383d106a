from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomtrace import Gallery, Hotel, Shortlist, nearest
from roomtrace.retrieval import search
from roomtrace.retrieval.quantization import pack_vectors
from roomtrace.retrieval.search import search_batch


def normalize_l2(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


@pytest.fixture(params=["hamming", "fast scan"])
def select_search(request, monkeypatch):
    """Return a function that makes a gallery use each of the two approximate searches."""
    monkeypatch.setattr(search, "MIN_FAST_SCAN_ROWS", 0)
    return lambda gallery: replace(gallery, fast_scan_cache={} if request.param == "fast scan" else None)


def build_gallery(vectors, hotel_indices, shard_count=1):
    blocks = [pack_vectors(part) for part in np.array_split(vectors, shard_count)]
    hotels = [Hotel(str(index)) for index in range(max(hotel_indices) + 1)]
    return Gallery(hotels, np.array(hotel_indices, np.int32), blocks, np.ones(len(vectors), bool))


@pytest.fixture(scope="module")
def vectors():
    return normalize_l2(np.random.default_rng(0).standard_normal((12_000, 256)))


@pytest.fixture(scope="module")
def large_gallery(vectors):
    return build_gallery(vectors, np.arange(12_000) // 4, shard_count=5)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(-9, 9)), min_size=1, max_size=30),
    st.integers(1, 7),
    st.integers(1, 3),
)
def test_a_shortlist_holds_the_best_rows_of_the_best_hotels(photographs, hotel_count, rows_per_hotel):
    hotel_indices, scores = zip(*photographs, strict=True)
    gallery = build_gallery(np.ones((len(scores), 2), np.float32), hotel_indices)
    expected = {}
    for row in sorted(range(len(scores)), key=lambda row: -scores[row]):
        expected.setdefault(hotel_indices[row], []).append(row)
    shortlist = Shortlist.from_scores(gallery, gallery.active_rows, np.float32(scores), hotel_count, rows_per_hotel)
    assert [(hotel, rows.tolist()) for hotel, rows, _ in shortlist] == [
        (hotel, rows[:rows_per_hotel]) for hotel, rows in list(expected.items())[:hotel_count]
    ]


def test_approximate_search_finds_the_first_hotels_of_an_exact_search(vectors, large_gallery, select_search):
    large_gallery = select_search(large_gallery)
    queries = normalize_l2(vectors[::400] + 2 * normalize_l2(np.random.default_rng(1).standard_normal((30, 256))))
    rows = large_gallery.active_rows
    for query, batched in zip(queries, search_batch(large_gallery, queries, 20, 2), strict=True):
        exact = Shortlist.from_scores(large_gallery, rows, large_gallery.compute_cosines(rows, query), 20, 2)
        assert batched.rows[:4].tolist() == exact.rows[:4].tolist()
        single = nearest(large_gallery, query, hotels=20, each=2)
        assert (single.rows.tolist(), single.scores.tolist()) == (batched.rows.tolist(), batched.scores.tolist())


def test_approximate_search_keeps_the_hundredth_hotel(select_search):
    """Binary codes lose weak matches first. As in real vectors, a few dimensions have most of the variance."""
    rng, deviations = np.random.default_rng(0), np.linspace(1, 0.05, 1024, dtype=np.float32) ** 4
    vectors = normalize_l2(rng.standard_normal((40_010, 1024), np.float32) * deviations)
    gallery, queries = select_search(build_gallery(vectors[10:], np.arange(40_000), shard_count=3)), vectors[:10]
    for query, shortlist in zip(queries, search_batch(gallery, queries, 100, 1), strict=True):
        assert set(shortlist.rows) == set(np.argsort(-gallery.compute_cosines(gallery.active_rows, query))[:100])


def test_inactive_rows_are_never_returned(vectors, large_gallery, select_search):
    gallery = select_search(large_gallery).select_rows(large_gallery.hotel_indices % 4 > 0)
    shortlist = nearest(gallery, vectors[0], hotels=50, each=4)
    assert len(shortlist.hotels) == 50
    assert set(large_gallery.hotel_indices[shortlist.rows] % 4) == {1, 2, 3}


def test_one_hotel_with_thousands_of_similar_photographs_does_not_displace_the_rest(vectors, select_search):
    vectors = vectors.copy()
    vectors[:9000] = vectors[0]
    shortlist = nearest(
        select_search(build_gallery(vectors, [0] * 9000 + list(range(1, 3001)))), vectors[0], hotels=10, each=1
    )
    assert (len(shortlist.hotels), shortlist.hotels[0]) == (10, 0)


def test_codes_are_returned_in_the_requested_order_across_shards(vectors, large_gallery):
    rows = np.array([11_999, 0, 2400, 2399, 0])
    assert np.allclose(large_gallery.get_vectors(rows), vectors[rows], atol=0.002)
