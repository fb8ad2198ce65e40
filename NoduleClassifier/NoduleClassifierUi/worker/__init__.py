"""The process that runs the models, and its queue."""
