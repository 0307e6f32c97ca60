"""From a user's options to the items of a run."""
