"""Works out how a change in a pipeline's inputs can be applied to its stored result."""
