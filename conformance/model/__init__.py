"""`opconform check`: reading, running and judging a user's model."""
