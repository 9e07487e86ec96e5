"""Implements `unload`, which removes rows on purpose. With `--history`, it erases their copies too.

`planner` orders the `tasks`, and `subject` finds the rows that the user means. To erase them,
`tracing` follows the rows through the pipelines' SQL, `retained` finds their copies by comparing
with the known `versions`, and `erasure` deletes or blanks those copies.
"""
