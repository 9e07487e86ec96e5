"""Turns cells into typed values, a whole column at a time, without losing anything.

A *notation* is one way to read a column, such as "day first" or "decimal comma". It rewrites each
text in the canonical form of its family (`numbers`, `moments` and so on), or fails on it. A column
keeps the notations that all its values so far allow. For each, it keeps a *shape*: what the values
need from the column's type, such as the number of digits.

`column` is the entry point. It uses one `Inference` for the column, and that uses one `Interpreter`
for each file.
"""
