"""Runs the real module without desktop Slicer: slicer-core's scene and views in a PySide6 window.

A stand-in offers only what the real class has, under the real signature. Nothing here is shipped.
"""
