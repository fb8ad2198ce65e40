"""The nodule-classifier command."""
