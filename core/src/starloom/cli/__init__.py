"""The command line. It only parses, calls `Project`, and prints."""
