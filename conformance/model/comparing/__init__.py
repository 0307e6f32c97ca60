"""Whether a converted model is still its original: where the two part, and what a lossy one costs."""
