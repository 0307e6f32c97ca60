"""From a case and a backend's outcome to a verdict."""
