"""The kernel on which a CUDA device tries its inline assembly. No record of launches has it."""

from gpuhal.kernels import assembly
from gpuhal.runtime import platforms


def test_the_guard_takes_the_assembly_out(platform, arch):
    target = platforms.load(platform).target(arch)
    code = assembly.program().source(target.compiler, target.capabilities)
    fast, plain = (
        target.compiler.compile(guard + code) for guard in ("\n", f"#define {assembly.GUARD} 1\n")
    )
    assert (fast.log.strip(), plain.log.strip()) == ("", "")
    if platform == "cuda":
        assert assembly.GUARD in target.compiler.prelude
        assert fast.image != plain.image
