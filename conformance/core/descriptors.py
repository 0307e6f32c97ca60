"""A process may be started with its standard input, output or error closed."""

import os


def fill_standard_descriptors() -> None:
    """Or the next file to be opened takes such a number, and is then mistaken for that stream."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
