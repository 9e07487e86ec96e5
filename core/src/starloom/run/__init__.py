"""Carries out a plan: loads, transforms, checks and publishes."""
