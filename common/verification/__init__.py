"""Verifying the posts' claims against the tutorials' transcripts and saved graphs."""
