"""The results format, and what is made from it. Internal."""
