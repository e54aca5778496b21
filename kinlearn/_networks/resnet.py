"""ResNet-18 (He et al., 2016), with the parameter names that torchvision and timm use."""

from collections import OrderedDict

from torch import Tensor, nn

STAGES = ("stem", "layer1", "layer2", "layer3", "layer4")


class _Block(nn.Module):
    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        stride = 1 if n_in == n_out else 2
        self.conv1 = nn.Conv2d(n_in, n_out, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(n_out)
        self.conv2 = nn.Conv2d(n_out, n_out, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(n_out)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(
                nn.Conv2d(n_in, n_out, 1, stride, bias=False), nn.BatchNorm2d(n_out)
            )

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.bn1(self.conv1(x)).relu_()
        return self.bn2(self.conv2(hidden)).add_(self.downsample(x)).relu_()


def resnet18(last_stage: str = "layer4") -> nn.Sequential:
    """Return the convolutional trunk, up to and including ``last_stage``."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(inplace=True),
        stem=nn.MaxPool2d(3, 2, 1),
    )
    widths = (64, 64, 128, 256, 512)
    for i in range(1, STAGES.index(last_stage) + 1):
        layers[STAGES[i]] = nn.Sequential(
            _Block(widths[i - 1], widths[i]), _Block(widths[i], widths[i])
        )
    return nn.Sequential(layers)
