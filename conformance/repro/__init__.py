"""A standalone script and a draft bug report: request → diagnosis → script → confirmation → report."""
