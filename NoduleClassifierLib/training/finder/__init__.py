"""Teaching a network to find nodules."""
