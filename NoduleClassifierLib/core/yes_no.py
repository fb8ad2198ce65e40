"""The ways in which users type yes and no."""

ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
