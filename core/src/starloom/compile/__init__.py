"""Turns a model and the schemas of its loaded tables into a plan of SQL trees. It does no I/O."""
