"""Reference data as users supply it: gallery directories, hotel lists and lists of links."""
