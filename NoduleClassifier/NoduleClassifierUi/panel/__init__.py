"""The widgets, and what their buttons do."""
