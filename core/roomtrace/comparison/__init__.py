"""`compare`: point correspondences between questioned pictures and reference photographs."""
