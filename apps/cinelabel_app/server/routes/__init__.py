"""The HTTP routes. They are plain functions, so they run off the event loop."""
