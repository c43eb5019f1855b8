"""Captures, the inference calls that `exec --capture` records: their files and their export."""
