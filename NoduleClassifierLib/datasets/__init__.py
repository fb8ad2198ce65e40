"""Manifests, labels and prepared training sets."""
