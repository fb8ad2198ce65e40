"""Brock, Lung-RADS, Fleischner and growth, as pure functions of facts and sizes."""
