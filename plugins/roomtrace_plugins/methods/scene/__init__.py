"""The default method: DINOv2 descriptors and colour under learned metrics, re-ranked by late interaction."""
