import numpy as np

from roomtrace.demo.rooms import draw_room


def compute_histogram(image):
    counts = np.bincount((np.asarray(image) // 32 @ [64, 8, 1]).ravel(), minlength=512)
    return np.sqrt(counts / counts.sum())


def test_image_depends_only_on_its_arguments():
    first = draw_room(2, 1, (120, 160))
    for hotel in range(3, 9):
        draw_room(hotel, 0, (16, 12))
    assert (first.mode, first.size) == ("RGB", (120, 160))
    assert draw_room(2, 1, (120, 160)) == first
    assert draw_room(2, 2, (120, 160)) != first


def test_nearest_histogram_is_another_view_of_the_same_room():
    views = np.array([[compute_histogram(draw_room(hotel, view, (96, 72))) for view in (0, 1)] for hotel in range(12)])
    assert (views[:, 0] @ views[:, 1].T).argmax(axis=1).tolist() == list(range(12))
