"""The MONAI Label app, its store of cines and labels, and the command line."""
