"""Recording the inference calls of a running program, for `exec --capture`."""
