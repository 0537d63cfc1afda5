"""A faster backward pass for a MobileNet's depthwise convolutions on a CPU."""

from collections.abc import Callable
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional, grad
from torch.overrides import TorchFunctionMode


class FastDepthwise(TorchFunctionMode):
    """Within this, strided and 5×5 depthwise convolutions avoid oneDNN's slow backward kernels."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.conv2d and len(args) == 7 and args[0].is_cpu:
            x, weight, bias, stride, padding, dilation, groups = args
            size, step = weight.shape[2], stride[0]
            plain = ((size // 2,) * 2, (step,) * 2, (1, 1), (x.shape[1], 1, size, size))
            if (
                bias is None
                and (size, step) in ((3, 2), (5, 1), (5, 2))
                and (padding, stride, dilation, weight.shape) == plain
                and groups == x.shape[1]
            ):
                return _Depthwise.apply(x, weight.to(x.dtype), step)
        return func(*args, **kwargs or {})


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.stride = stride
        return functional.conv2d(x, weight, None, stride, weight.shape[2] // 2, 1, len(weight))

    @staticmethod
    def backward(context: Any, above: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, weight), stride = context.saved_tensors, context.stride
        channels, _, size, _ = weight.shape
        above = spread = above.to(x.dtype).contiguous(memory_format=torch.channels_last)
        if stride > 1:
            spread = torch.zeros_like(x)
            spread[:, :, ::stride, ::stride] = above
        # The input's gradient is a forward pass with the kernel turned round.
        below = functional.conv2d(spread, weight.flip(2, 3), None, 1, size // 2, 1, channels)

        # The kernel's gradient is pieced together from those of overlapping 3×3 kernels.
        padded, pieced = functional.pad(x, (size // 2,) * 4), torch.empty_like(weight)
        for top, left in product(range(0, size - 2, 2), repeat=2):
            window = padded[:, :, top : top + x.shape[2] + 2, left : left + x.shape[3] + 2]
            pieced[:, :, top : top + 3, left : left + 3] = grad.conv2d_weight(  # type: ignore[no-untyped-call]
                window, (channels, 1, 3, 3), above, stride, groups=channels
            )
        return below, pieced, None
