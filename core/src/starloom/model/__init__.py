"""Reads a model's files and checks all that can be checked without its data."""
