"""CT series and segmentations from DICOM files."""
