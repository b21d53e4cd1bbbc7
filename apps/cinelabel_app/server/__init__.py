"""What runs only in the server: routes, the guard, training jobs and the worklist."""
