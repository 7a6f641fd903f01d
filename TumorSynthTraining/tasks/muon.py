"""Muon (Jordan et al. 2024) for 3D kernels. torch's own takes only matrices, in a precision that most CPUs emulate."""

from typing import Any

import torch

_KERNEL_RATE, _DECAY, _MOMENTUM = 4, 0.03, 0.9  # The rate is a multiple of Adam's.
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Adam):
    """Moves each kernel equally far in all the directions of its momentum. Other parameters get Adam."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        rate = _KERNEL_RATE * group["lr"]
        for kernel in (each for each in group["params"] if each.ndim == 5):
            if not (state := self.state[kernel]):
                state.update(step=torch.tensor(0.0), momentum=torch.zeros_like(kernel))  # Adam loads no other state.
            ahead = kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM)
            kernel.mul_(1 - rate * _DECAY).sub_(orthogonalized(ahead.flatten(1)).view(kernel.shape), alpha=rate)
            kernel.grad = None
        return super().step(closure)


def orthogonalized(matrix: torch.Tensor) -> torch.Tensor:
    """With the same singular vectors, and singular values near 1."""
    first, third, fifth = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix
