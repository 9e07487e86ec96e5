"""Turns cells into typed values, a whole column at a time, losing nothing.

A *reading* is one way to understand a column, such as "day first". It rewrites each text in the
plain spelling of its family (`numbers`, `moments`, ...), or fails on it. A column keeps the
readings
that every value so far allows, and the *shape* that its values need under each.
"""
