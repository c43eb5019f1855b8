"""A run: its directory, transcript, checkpoints, resumable loop and trained model."""
