"""Parsing files into arrays, text and tables, independently of any option or model."""
