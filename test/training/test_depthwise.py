import pytest

torch = pytest.importorskip("torch")

from vine_seg_ros.training.depthwise import FastDepthwise


@pytest.mark.parametrize("height", [7, 8])
@pytest.mark.parametrize(("size", "stride"), [(3, 2), (5, 1), (5, 2)])
def test_the_fast_backward_pass_gives_torchs_own_gradients(size, stride, height):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(8, 8, size, stride, size // 2, groups=8, bias=False)
    x = torch.randn(2, 8, height, height + 1, requires_grad=True)
    with FastDepthwise():
        fast = layer(x)
    assert "Depthwise" in fast.grad_fn.name()
    ours, theirs = (
        torch.autograd.grad(each.square().sum(), [x, layer.weight]) for each in (fast, layer(x))
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
