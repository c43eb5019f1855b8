"""The built-in datasets: their registry and their download cache."""
