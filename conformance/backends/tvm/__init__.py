"""TVM's importers, and kernels from tensor expressions."""
