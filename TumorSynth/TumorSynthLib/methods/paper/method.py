"""Kim et al.'s method, on axial slices. Equations and algorithms are numbered as in the paper."""

import copy
from functools import cached_property

import numpy as np
import torch

from ...compute.filters import blur
from ...compute.randomness import stream
from ...compute.resampling import resample
from ...compute.tensors import Network, kept_on, to_array, to_tensor
from ...domain.contrasts import CONTRAST_TITLES, CONTRASTS
from ...domain.errors import TumorSynthError
from ...domain.labels import labels_of
from ...domain.tumor import MIN_RADIUS_MM, Tumor
from ...domain.volume import Grid, Volume
from ...scans.scan import Scan
from ..fade import MARGIN_VOXELS
from ..mass_effect import Displacement
from ..method import Focus, Method
from .slices import GaussianScale, central_slices, slice_by_slice, slice_grid, window_at, windows_over

_CENTER_REACH_MM = _LARGEST_RADIUS_MM = 40
_MOST_DRAWS = 200
_SLICE_BLUR = 1.5


def grades(regions: torch.Tensor) -> torch.Tensor:
    """(3, ...) nested regions as (1, ...): 0.5 for edema, 0.75 for enhancing tumor, 1 for necrosis (section 4.1)."""
    whole, core, necrosis = regions.float()
    return (0.5 * whole + 0.25 * (core + necrosis))[None]


def balls(tumor_center_ras: np.ndarray, radii_mm: tuple[float, ...], grid: Grid) -> torch.Tensor:
    """(3, *grid.shape): nested regions whose every slice is concentric circles."""
    lines = zip(grid.shape, grid.to_index(tumor_center_ras), grid.spacing_mm, strict=True)
    i, j, k = (to_tensor(((np.arange(size) - middle) * unit) ** 2) for size, middle, unit in lines)
    return i[:, None, None] + j[:, None] + k < to_tensor(radii_mm).view(3, 1, 1, 1) ** 2


def _on_a_slice(grid: Grid, tumor: Tumor) -> np.ndarray:
    """The center's index, moved to the nearest axial slice. Halfway between two, it goes up despite any rounding."""
    index = grid.to_index(tumor.center)
    index[2] = np.floor(index[2] + 0.501)
    return index


class Paper(Method):
    _one_slice = False

    def on_one_slice(self) -> "Paper":
        _ = self._networks
        method = copy.copy(self)
        method._one_slice = True
        return method

    def check(self, scan: Scan) -> None:
        if missing := [CONTRAST_TITLES[contrast] for contrast in CONTRASTS if contrast not in scan.volumes]:
            raise TumorSynthError(
                f"The paper method needs four contrasts, and the scan lacks {', '.join(missing)}; "
                "give them, or estimate the missing contrasts (--fill-missing)."
            )

    def labels(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> Volume:
        grid, circles = self._circles(scan, tumor, self._one_slice)
        whole = self._binary(scan, tumor, grid, circles) & self._on(scan, scan.anatomy.healthy, grid)
        if not whole.any():
            raise TumorSynthError(f"The paper method makes no tumor of {tumor.radii[0]:g} mm here; make it larger.")
        grade = self._mask("grade", torch.cat([grades(circles), whole[None]]), tumor, grid)  # Equation 2.
        regions = torch.stack([whole, grade > 0.625, grade > 0.875]) & whole
        if not self.model.manifest.networks["grade"].printed:
            # This network has no skips, and can recall a core on a slice that has no circle for one.
            regions &= circles.any(1, keepdim=True).any(2, keepdim=True)
        return self._placed(scan, tumor, regions, grid)

    def outline(self, scan: Scan, tumor: Tumor, displacement: Displacement | None) -> Volume:
        grid, circles = self._circles(scan, tumor, self._one_slice)
        return self._placed(scan, tumor, circles & self._on(scan, scan.anatomy.healthy, grid), grid)

    def random_tumors(self, scan: Scan, seed: int) -> list[Tumor]:
        """Algorithm 1, on one of the central slices."""
        anatomy, rng = scan.anatomy, stream(seed, "algorithm 1")
        middle = (np.array(anatomy.grid.shape[:2]) - 1) / 2
        for _ in range(_MOST_DRAWS):
            place = middle + rng.uniform(-_CENTER_REACH_MM, _CENTER_REACH_MM, 2) / anatomy.grid.spacing_mm[:2]
            index = (*place.round().astype(int), rng.choice(central_slices(anatomy.grid)))
            radii = np.sort(rng.uniform(0, _LARGEST_RADIUS_MM, 3))[::-1].round(1)
            if radii[0] >= MIN_RADIUS_MM and anatomy.free[index] and anatomy.covered[index]:
                tumor = Tumor(tuple(anatomy.grid.to_ras(index).round(2)), tuple(radii))
                grid, circles = self._circles(scan, tumor, one_slice=True)
                whole = self._binary(scan, tumor, grid, circles)
                if whole.any() and not (whole & ~self._on(scan, anatomy.healthy, grid)).any():
                    return [tumor]
        raise TumorSynthError("The brain has no room for a random tumor; check its mask and its labels.")

    def box(self, scan: Scan, labels: Grid) -> Grid:
        slices = scan.anatomy.grid.box_covering(labels, MARGIN_VOXELS)[2]
        return slice_grid(scan.anatomy.grid, slices.start, slices.stop - slices.start)

    def painting(
        self, scan: Scan, host: torch.Tensor, regions: torch.Tensor, focus: Focus, displacement: Displacement | None
    ) -> torch.Tensor:
        """Equation 3."""
        # Labels on another grid share voxels with the host, and all of those need paint.
        scale, regions = GaussianScale.of(scan.anatomy), regions > 0.2
        whole, painting = regions[0], host.clone()
        if (hit := whole.any(1).any(0)).any():
            brain = self._on(scan, scan.anatomy.brain, self.box(scan, focus.labels.grid))
            masked = scale.standardize(host, brain) * ~whole
            inpainted = self._inpainted(masked[..., hit], grades(regions[..., hit]))
            painting[..., hit] = torch.where(
                whole[..., hit], focus.prominence * scale.restore(inpainted), host[..., hit]
            )
        return painting

    @cached_property
    def _networks(self) -> dict[str, Network]:
        return {name: self.model.network(name, self.device, self.dtype) for name in self.model.traits.networks}

    def _circles(self, scan: Scan, tumor: Tumor, one_slice: bool) -> tuple[Grid, torch.Tensor]:
        """The slices that the tumor's spheres reach, or the one nearest its center, with their circles."""
        whole = scan.anatomy.grid
        index = _on_a_slice(whole, tumor)
        reach = 0 if one_slice else int(np.ceil(tumor.radii[0] / whole.spacing_mm[2])) - 1
        first, last = max(int(index[2]) - reach, 0), min(int(index[2]) + reach, whole.shape[2] - 1)
        grid = slice_grid(whole, first, last - first + 1)
        return grid, balls(whole.to_ras(index), tumor.radii, grid).to(self.device)

    def _placed(self, scan: Scan, tumor: Tumor, regions: torch.Tensor, grid: Grid) -> Volume:
        """One slice becomes one of the scan's own, however thick those are."""
        if self._one_slice:
            native = scan.reference.canonical().grid
            middle = grid.to_index(native.to_ras(_on_a_slice(native, tumor)))[2]
            grid = grid.lattice((0, 0, middle), grid.shape, (1, 1, native.spacing_mm[2] / grid.spacing_mm[2]))
        return Volume(labels_of(to_array(regions.contiguous())), grid.affine)

    def _binary(self, scan: Scan, tumor: Tumor, grid: Grid, circles: torch.Tensor) -> torch.Tensor:
        """Equation 1."""
        inputs = torch.stack([circles[0], self._on(scan, scan.anatomy.brain, grid)]).float()
        return self._mask("binary", inputs, tumor, grid) > 0.5

    def _mask(self, name: str, inputs: torch.Tensor, tumor: Tumor, grid: Grid) -> torch.Tensor:
        """A mask network's output. Its normalization ties it to the size of crop that it learned from."""
        setup = self.model.manifest.networks[name]
        i, j = window_at(grid.to_index(tumor.center), setup.crop)
        output = torch.zeros_like(inputs[0])
        output[i, j] = slice_by_slice(self._networks[name], inputs[:, i, j])[0]
        if not setup.printed:  # It recalls another training slice for each of ours, which would stack like a comb.
            output[i, j] = blur(output[i, j], (0, 0, _SLICE_BLUR))
        return output

    def _inpainted(self, masked: torch.Tensor, tumor: torch.Tensor) -> torch.Tensor:
        """G_inpaint's output for slices that all show tumor. Where windows overlap, they fade into each other."""
        setup, inputs = self.model.manifest.networks["inpaint"], [masked, tumor]
        places = [(*ij, k) for k in range(tumor.shape[-1]) for ij in windows_over(tumor[0, ..., k] > 0, setup.crop)]
        crops = (torch.stack([volume[:, *place] for place in places], -1) for volume in inputs)
        ramp = torch.arange(setup.crop, device=self.device)
        ramp = (torch.minimum(ramp, ramp.flip(0)) + 1.0).clamp_max(setup.crop // 4) ** 2
        total, weights, weight = torch.zeros_like(masked), torch.zeros_like(tumor), ramp[:, None] * ramp
        for place, output in zip(places, slice_by_slice(self._networks["inpaint"], *crops).unbind(-1), strict=True):
            weights[:, *place] += weight
            total[:, *place] += (output - total[:, *place]) * (weight / weights[:, *place])
        return total

    def _on(self, scan: Scan, mask: torch.Tensor, grid: Grid) -> torch.Tensor:
        return resample(kept_on(mask, self.device), scan.anatomy.grid, grid)
