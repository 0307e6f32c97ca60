"""A user's kernels and formulas: `assert_conforms`, `check_kernel`, and formulas as ops."""
