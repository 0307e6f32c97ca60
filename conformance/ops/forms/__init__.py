"""What the forms of every family share."""
