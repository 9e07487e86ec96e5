"""Brings a source's rows into `staging`: what to read, reading and typing it, and storing it."""
