"""Loading, indexing and editing a GraphDef, and the allowlist of ops that may run."""
