"""The peer of `roomtrace compare`: RootSIFT with Lowe's ratio test and MAGSAC++, by OpenCV."""

import cv2
import numpy as np

RATIO = 0.8
EPIPOLAR_TOLERANCE = 2.0
MIN_MATCH_COUNT = 8


def extract_features(image):
    """Return the (n, 2) keypoints and the (n, 128) RootSIFT descriptors of a Pillow image."""
    keypoints, descriptors = cv2.SIFT_create().detectAndCompute(np.asarray(image.convert("L")), None)
    if descriptors is None:
        return np.zeros((0, 2)), np.zeros((0, 128), np.float32)
    points = np.array([keypoint.pt for keypoint in keypoints])
    return points, np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1e-9))


def count_inliers(questioned, reference):
    (sources, source_descriptors), (targets, target_descriptors) = questioned, reference
    if min(len(sources), len(targets)) < MIN_MATCH_COUNT:
        return 0
    distances = np.sqrt((2 - 2 * source_descriptors @ target_descriptors.T).clip(0))
    nearest, second = np.partition(distances, 1, axis=1)[:, :2].T
    kept = nearest < RATIO * second
    if kept.sum() < MIN_MATCH_COUNT:
        return 0
    matched = targets[distances.argmin(axis=1)[kept]]
    try:
        _, inliers = cv2.findFundamentalMat(sources[kept], matched, cv2.USAC_MAGSAC, EPIPOLAR_TOLERANCE, 0.999, 1000)
    except cv2.error:  # It raises for degenerate points.
        return 0
    return 0 if inliers is None else int(inliers.sum())
