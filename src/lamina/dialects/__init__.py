"""One package for each dialect, imported when the dialect is first mentioned."""
