"""What the ops of one family share."""
