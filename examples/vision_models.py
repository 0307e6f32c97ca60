"""Two of torchvision's models, with random weights.

opconform check examples/vision_models.py:faster_rcnn
opconform check examples/vision_models.py:resnet18
"""

import torch
from torchvision import models


def faster_rcnn():
    """It detects nothing, so only its calls can be judged."""
    model = models.detection.fasterrcnn_mobilenet_v3_large_fpn(weights=None, weights_backbone=None)
    return model.eval(), ([torch.rand(3, 240, 320)],)


def resnet18():
    return models.resnet18(weights=None).eval(), torch.randn(1, 3, 224, 224)
