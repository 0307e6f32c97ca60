import torch
from torch import Tensor
from torchvision import ops

from conformance.forms.pytorch import vision


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, *, iou_threshold: float) -> Tensor:
    return ops.batched_nms(boxes, scores, idxs, iou_threshold)


def nms_filter(
    boxes: Tensor,
    scores: Tensor,
    *,
    iou_threshold: float,
    score_threshold: float | None,
    max_output_boxes: int,
) -> Tensor:
    kept = vision.nms(
        boxes,
        scores,
        iou_threshold=iou_threshold,
        offset=0,
        center_point_box=True,
        score_threshold=score_threshold,
        max_output_boxes=max_output_boxes,
    )
    return torch.zeros_like(scores).scatter(0, kept, scores[kept])
