"""From the options of `train` to a model folder: folds, cross-validation and the final fit."""
