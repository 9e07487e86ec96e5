"""The run log: files beside the model, which outlive a failed run."""
