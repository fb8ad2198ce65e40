"""Out-of-sample predictions, and the figures and curves that sum them up."""
