"""The shortcuts of GPU libraries, played on the CPU: wrong unless declared, and still bounded then."""

import pytest
import torch
import torch.nn.functional as F

from opconform import assert_conforms, check_kernel

pytestmark = pytest.mark.slow

# Winograd's F(4, 3), on the points 0, ±1, ±2 and ∞.
POINTS = torch.tensor([0.0, 1, -1, 2, -2], dtype=torch.float64)


def powers(count):
    return torch.cat([POINTS[:, None] ** torch.arange(count), torch.eye(count)[-1:]])


def winograd(x, w):
    """Each stage is worked out in float32, and stored in the dtype."""
    scales = torch.tensor([4, -6, -6, 24, 24, 1])[:, None]
    a, g, b = (m.float() for m in (powers(4).T, powers(3) / scales, powers(6).inverse().T * scales))
    rows, columns = x.shape[2] - 2, x.shape[3] - 2
    tiles = F.pad(x.float(), (0, -columns % 4, 0, -rows % 4)).unfold(2, 6, 4).unfold(3, 6, 4)
    pixels, filters = ((m @ t @ m.T).to(x.dtype).float() for m, t in ((b, tiles), (g, w.float())))
    products = torch.einsum("nchwij,ocij->nohwij", pixels, filters).to(x.dtype).float()
    found = (a @ products @ a.T).transpose(3, 4).flatten(4).flatten(2, 3)
    return found[..., :rows, :columns].to(x.dtype)


def fourier(x, w):
    pixels, filters = (torch.fft.rfft2(each.float(), x.shape[2:]) for each in (x, w))
    found = torch.fft.irfft2(torch.einsum("nchw,ochw->nohw", pixels, filters.conj()), x.shape[2:])
    return found[..., :-2, :-2].to(x.dtype)


def in_parts(count):
    def kernel(a, b):
        total = a.new_zeros(len(a), b.shape[1])
        for left, right in zip(a.tensor_split(count, 1), b.tensor_split(count), strict=True):
            total += (left.float() @ right.float()).to(a.dtype)
        return total

    return kernel


PRODUCT, IMAGES = [(8, 512), (512, 8)], [(1, 4, 14, 14), (3, 4, 3, 3)]
SHORTCUTS = pytest.mark.parametrize(
    ("declared", "kernel", "formula", "shapes", "dtype", "caught"),
    [
        ("split-k", in_parts(2), torch.matmul, PRODUCT, torch.float16, 0.03),
        ("split-k", in_parts(32), torch.matmul, PRODUCT, torch.bfloat16, 0.2),
        ("float16-accumulation", in_parts(512), torch.matmul, PRODUCT, torch.float16, 0.1),
        ("fast-convolution", winograd, F.conv2d, IMAGES, torch.float32, 1e-3),
        ("fast-convolution", winograd, F.conv2d, IMAGES, torch.float16, 0.3),
        ("fast-convolution", fourier, F.conv2d, IMAGES, torch.float32, 1e-3),
    ],
    ids=range(6),
)


def examples(shapes, dtype):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).to(dtype) for shape in shapes]


@SHORTCUTS
def test_a_shortcut_conforms_only_once_it_is_declared(
    declared, kernel, formula, shapes, dtype, caught
):
    x, w = examples(shapes, dtype)
    with pytest.raises(AssertionError):
        assert_conforms(formula, kernel(x, w) * (1 + caught), x, w, precision=declared)
    assert_conforms(formula, kernel(x, w), x, w, precision=declared)
    if formula is F.conv2d:
        x[..., :3] = 0  # A transform leaves its errors there too.
        assert_conforms(formula, kernel(x, w), x, w, precision=declared)
    with pytest.raises(AssertionError):
        assert_conforms(formula, kernel(x, w), x, w)


@pytest.mark.nightly
@SHORTCUTS
def test_and_then_on_hard_inputs_too(declared, kernel, formula, shapes, dtype, caught):
    axes = ("_ k", "k _") if formula is torch.matmul else ("_ c _ _", "_ c _ _")
    sizes = {"k": range(1, 1025)} if formula is torch.matmul else None
    check_kernel(
        kernel,
        formula,
        *examples(shapes, dtype),
        axes=axes,
        sizes=sizes,
        precision=declared,
        cases=80,
    )
