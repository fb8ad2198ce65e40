# Slicer's packaging steps have no part in the test.
