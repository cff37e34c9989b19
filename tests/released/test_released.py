"""A program that was written against a release keeps working. Each folder here pins one release."""

import re
from pathlib import Path

import pytest

from gpuhal.dispatch import registry
from tests.test_public_surface import surface

pytestmark = pytest.mark.host_only

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/manual.md"))
PAGES = {
    f"{release.name} {page}": code
    for release in RELEASES
    for page, code in re.findall(
        r"## (\S+)\n\n```python\n(.*?)```", (release / "manual.md").read_text("utf-8"), re.DOTALL
    )
}


def earlier_forms(line):
    """Yield a signature, and what it was before optional parameters were added at its end."""
    yield line
    while (shorter := re.sub(r"((, \*)?, \w+=[^,]*|, \*\w+)\)$", ")", line)) != line:
        yield (line := shorter)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_every_released_name_keeps_its_signature(release):
    released = (release / "public_surface.txt").read_text("utf-8").splitlines()
    assert set(released) - {form for line in surface() for form in earlier_forms(line)} == set()


@pytest.mark.parametrize("page", PAGES)
def test_the_code_of_a_released_manual_still_runs(page, monkeypatch):
    monkeypatch.setattr(registry, "OPS", dict(registry.all_ops()))
    exec(PAGES[page], {})
