"""What the app keeps on disk: the catalogue of cines, and the log of labels."""
