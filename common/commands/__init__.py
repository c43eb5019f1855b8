"""The birnn commands. Each parses its arguments, delegates to the library, and prints."""
