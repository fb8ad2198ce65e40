"""Model folders, run on ONNX Runtime."""

import os

# ONNX Runtime reads this when it loads. Otherwise it stores a device ID and sends usage data to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
