"""Finds a grid's header. `position` picks the row, `doubts` checks it, and `find` reads it."""
