import numpy as np
from mpmath import mp, mpf


def embedding_bag(
    weight, indices, offsets, per_sample_weights, mode, include_last_offset, padding_idx
):
    factors = np.ones(indices.shape, int) if per_sample_weights is None else per_sample_weights
    if offsets is None:
        bags = list(zip(indices, factors, strict=True))
    else:
        ends = [*offsets[1:], *([] if include_last_offset else [len(indices)])]
        bags = [(indices[a:b], factors[a:b]) for a, b in zip(offsets, ends, strict=False)]
    padding = None if padding_idx is None else range(len(weight))[padding_idx]
    result = np.full((len(bags), weight.shape[1]), mpf(0))
    for bag, column in np.ndindex(result.shape):
        pairs = zip(*bags[bag], strict=True)
        if terms := [weight[row, column] * factor for row, factor in pairs if row != padding]:
            combined = max(terms) if mode == "max" else mp.fsum(terms)
            result[bag, column] = combined / len(terms) if mode == "mean" else combined
    return result


def roi_align(input, rois, output_size, spatial_scale, sampling_ratio, aligned, mode):
    result = np.full((len(rois), input.shape[1], *output_size), mpf(0))
    for k, channel, row, column in np.ndindex(result.shape):
        x1, y1, x2, y2 = (corner * spatial_scale - mpf(aligned) / 2 for corner in rois[k, 1:])
        samples = [
            _interpolated(input[int(rois[k, 0]), channel], y, x)
            for y in _positions(y1, y2, row, output_size[0], sampling_ratio, aligned)
            for x in _positions(x1, x2, column, output_size[1], sampling_ratio, aligned)
        ]
        if samples:
            pooled = max(samples) if mode == "max" else mp.fsum(samples) / len(samples)
            result[k, channel, row, column] = pooled
    return result


def _positions(start, end, index, bins, ratio, aligned):
    size = (end - start if aligned else max(end - start, mpf(1))) / bins
    count = ratio if ratio > 0 else int(mp.ceil(size))
    return [start + size * (index + (i + mpf(0.5)) / count) for i in range(count)]


def _interpolated(image, y, x):
    height, width = image.shape
    if not (-1 <= y <= height and -1 <= x <= width):
        return mpf(0)
    y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
    top, left = int(y), int(x)
    down, across = y - top, x - left
    rows = [(top, 1 - down), (min(top + 1, height - 1), down)]
    columns = [(left, 1 - across), (min(left + 1, width - 1), across)]
    return mp.fsum(image[i, j] * a * b for i, a in rows for j, b in columns)
