"""From a nodule to what a network sees. Training and inference share this code."""
