"""Preprocessing that tasks share: splits, batching, scaling, tokenizers and vocabularies."""
