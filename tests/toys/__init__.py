"""A toy op and a toy runtime, each as small as a real one can be."""
