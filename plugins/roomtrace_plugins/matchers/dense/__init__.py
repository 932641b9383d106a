"""The dense matcher: DINOv2 descriptors on a grid, refined on pixels and verified by two-view geometry."""
