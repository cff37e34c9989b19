"""matplotlib draws the same picture of our arrays as of NumPy's."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import gpuhal as gh
from tests.support import assert_equal, sample

pytestmark = pytest.mark.host_only


def picture(use, place):
    figure = Figure((2, 2), dpi=50)
    x, y = place(np.arange(6, dtype="float32")), place(sample(6, "float32"))
    eval(f"axes.{use}", {"axes": figure.subplots(), "x": x, "y": y})
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


@pytest.mark.parametrize(
    "use",
    [
        *("bar(x, y)", "barh(x, y, left=x)", "bar(list('abcdef'), y, hatch='/')", "hist(y)"),
        *("hist2d(x, y)", "hist2d(x, y, 3, cmin=1)", "plot(x, y)", "scatter(x, y, c=y)"),
        *("boxplot(y.reshape(3, 2))", "hist(y.reshape(3, 2))", "imshow(y.reshape(3, 2))"),
    ],
)
def test_the_picture_is_the_same(use):
    assert_equal(picture(use, gh.asarray), picture(use, np.asarray))
