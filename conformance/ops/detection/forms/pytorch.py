from typing import Any

import torch
from torch import Tensor
from torchvision import ops

from conformance.core.outcome import Declined
from conformance.ops.forms.autograd import by_autograd


def roi_align(
    input: Tensor,
    rois: Tensor,
    *,
    output_size: tuple[int, int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str,
) -> Tensor:
    if mode == "max":
        raise Declined("torchvision's roi_align has no max mode")
    return ops.roi_align(input, rois, output_size, spatial_scale, sampling_ratio, aligned)


def nms(
    boxes: Tensor,
    scores: Tensor,
    *,
    iou_threshold: float,
    offset: int,
    center_point_box: bool,
    score_threshold: float | None,
    max_output_boxes: int,
) -> Tensor:
    if center_point_box:
        boxes = ops.box_convert(boxes, "cxcywh", "xyxy")
    if offset:
        boxes = torch.cat([boxes[:, :2], boxes[:, 2:] + offset], dim=1)
    if score_threshold is None:
        kept = ops.nms(boxes, scores, iou_threshold)
    else:
        candidates = torch.where(scores > score_threshold)[0]
        kept = candidates[ops.nms(boxes[candidates], scores[candidates], iou_threshold)]
    return kept[:max_output_boxes] if max_output_boxes > 0 else kept


def nms_filter(boxes: Tensor, scores: Tensor, **attributes: Any) -> Tensor:
    kept = nms(boxes, scores, offset=0, center_point_box=True, **attributes)
    return torch.zeros_like(scores).scatter(0, kept, scores[kept])


def roi_align_grad(grad_output: Tensor, input: Tensor, **rest: Any) -> Tensor:
    # torchvision's autograd function does not work under `torch.func`.
    return by_autograd(lambda image: roi_align(image, **rest), input, grad_output)
