"""Finding or building a runtime's virtual environment, with only the standard library."""
