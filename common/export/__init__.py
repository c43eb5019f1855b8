"""Exporting trained models to the formats of other frameworks, with a parity check."""
