"""The recipes of the two starter models. `python -m cinelabel_trainers.starters DATA` remakes them."""
