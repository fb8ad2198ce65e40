"""From one exam to the next."""
