"""The format of a run directory, which docs/runs.md describes."""

METADATA_FILE = "run.json"
SPEC_FILE = "model.json"
GRAPH_FILE = "model.meta"
TRANSCRIPT_FILE = "transcript.txt"
