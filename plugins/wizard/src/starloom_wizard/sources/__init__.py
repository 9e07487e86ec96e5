"""Finds out which tables a source has, and how to read them."""
