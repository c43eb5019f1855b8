"""Parsers for token-tagged and class-labeled text. docs/labelling.md lists the layouts."""
