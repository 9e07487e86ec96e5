"""Brings each result up to date with as little work as gives the same rows as a rebuild."""
