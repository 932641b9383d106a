"""Disk images: their storage formats, partitions, file systems and unallocated space. Needs the `disk` extra."""
