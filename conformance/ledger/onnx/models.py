"""What ONNX's own definitions give."""

from conformance.core.case import Case
from conformance.ledger.model import formula, real
from reference.numerics import Bounded, Precision
from reference.shared.regions import Regions
from reference.uncatalogued.detection import largest_products


@formula
def max_of_weighted_pixels(case: Case, p: Precision) -> Bounded:
    """RoiAlign's max takes the largest of a sample's four products, instead of their sum."""
    attrs = (case.attrs[k] for k in ("output_size", "spatial_scale", "sampling_ratio", "aligned"))
    regions = Regions.of(p, real(case, p), real(case, p, "rois"), *attrs)
    return largest_products(p, regions)
