"""Serves the requests that compiled code makes of a GPU."""
