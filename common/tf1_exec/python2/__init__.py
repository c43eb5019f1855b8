"""Python 2's semantics that no lib2to3 fixer preserves, for the program's own modules.

`transforms` rewrites the syntax tree to call the functions that `builtins` supplies.
"""
