"""`prepare`: from scans to a set that can be trained on without them."""
