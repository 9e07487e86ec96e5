"""The run log. It is kept in files beside the model, so that it survives a failed run."""
