"""All of the CineLabel module but its widget. It needs only what Slicer brings, and runs on Python 3.9."""
