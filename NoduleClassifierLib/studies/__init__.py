"""The experiments of both papers, each as a table."""
