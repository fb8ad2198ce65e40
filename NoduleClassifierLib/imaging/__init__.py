"""CT and ROI files."""
