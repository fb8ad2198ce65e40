"""The process that runs the models for Slicer, and the queue of its requests. Neither knows Slicer."""
