"""Finds the table in a grid of cells, such as a sheet or a CSV file."""
