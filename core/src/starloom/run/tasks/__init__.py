"""The kinds of task. Each is data, with one method that does its work."""
