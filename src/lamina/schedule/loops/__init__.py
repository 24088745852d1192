"""The automatic schedule of loop nests. Their results stay bitwise identical."""
