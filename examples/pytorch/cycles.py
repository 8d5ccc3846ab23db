"""From a PyTorch module to cycles on the NPU. It needs `systola[torch]`."""

import torch
from torch import nn

import systola

module = nn.Sequential(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 64, 3))
for config in ("tiny8", "edge16", "mid32"):
    figures = systola.timing(module, torch.zeros(1, 3, 64, 64), config=config)
    print(f"{config}: {figures.cycles:,} cycles, {figures.utilization:.0%} of the array in use")
