"""Previews, profiles, tests, lineage and diffs. None of them changes the warehouse."""
