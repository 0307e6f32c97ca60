"""`opconform check`: the catalogue's calls in a user's model, and the model as a whole."""
