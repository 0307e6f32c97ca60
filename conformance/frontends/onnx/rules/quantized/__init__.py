"""Nodes that take or give codes, those of `com.microsoft` too."""
