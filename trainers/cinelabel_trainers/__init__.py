"""Training, calibration and promotion of models, and the MONAI Label train tasks."""
