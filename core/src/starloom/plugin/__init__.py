"""The plugin API: the hooks, and the base class of each type that a plugin can offer."""
