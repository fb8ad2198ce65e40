"""LIDC-IDRI: its annotations, diagnoses and scans."""
