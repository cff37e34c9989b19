"""Where the windows of a pooling lie."""

from typing import NamedTuple

from gpuhal.runtime.view import Shape


class Slide(NamedTuple):
    """How a window moves along one axis. At position j, it starts at `j * stride - padding`."""

    extent: int
    positions: int
    taps: int
    stride: int
    padding: int


class Windows(NamedTuple):
    """The slides of the spatial axes, with the extents of the axes before and after those."""

    before: Shape
    slides: tuple[Slide, ...]
    after: Shape

    @property
    def shape(self) -> Shape:
        """The result's."""
        return *self.before, *(slide.positions for slide in self.slides), *self.after

    @property
    def axes(self) -> Shape:
        """The spatial axes."""
        return tuple(range(len(self.before), len(self.before) + len(self.slides)))

    @property
    def is_global(self) -> bool:
        """Whether there is one window, which is all of space."""
        return all(slide.taps == slide.extent and not slide.padding for slide in self.slides)
