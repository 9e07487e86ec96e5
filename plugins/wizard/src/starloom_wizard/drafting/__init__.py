"""Decides what a model should say about the tables that were found."""
