"""The integer scales on which errors are summarised, so that summaries are small and merge exactly."""

# A level is ceil(STEPS * log2(x)): x rounded up by less than 5%.
STEPS = 16
ZERO = -20_000  # The level of 0, below that of every double.
INFINITE = 20_000

# Band b > 0 holds the magnitudes from 2^EDGES[b-2] up to, but not with, 2^EDGES[b-1]. Band 1 starts
# above 0, band 0 is 0 itself, and a negative number is in the band -b. They are finest around 1.
EDGES = (
    *(-1022, -512, -256, -126, -96, -64, -48, -32, -24, -20, -17, -14, -12, -10),
    *range(-8, 9),
    *(10, 12, 14, 16, 20, 24, 32, 48, 64, 96, 128, 256, 512, 1024),
)
NOT_FINITE = len(EDGES) + 1  # The band of the infinities, and of NaN.
EMPTY = NOT_FINITE + 1  # The band of an input without elements.

# A case is ordinary if each of its real inputs is 0 or has a magnitude in this range.
ORDINARY = (1e-6, 100.0)


def number(level: int) -> float:
    """The largest number of a level."""
    if level <= ZERO:
        return 0.0
    return float("inf") if level >= 1024 * STEPS else max(2.0 ** (level / STEPS), 5e-324)
