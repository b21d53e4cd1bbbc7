"""The MONAI Label app, its store of cines and labels, and the command line."""

import os

# Libraries that MONAI Label and timm bring along would otherwise report their use.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
