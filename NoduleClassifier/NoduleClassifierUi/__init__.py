"""The Slicer side of NoduleClassifier: panel, scene and views."""
