"""The ops as TVM tensor expressions: TOPI's where TOPI has the op, ours where it has not."""
