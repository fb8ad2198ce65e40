"""Teaching a network to outline the nodule under a click."""
