"""From a prepared set to a model folder."""
