"""Looking at sources and pipelines, without changing anything."""
