"""`unload`: removes rows on purpose and, with `--history`, erases all that is kept of them."""
