"""The MONAI Label infer tasks: thin shells round the library."""
