import pytest

import gpuhal as gh
from tests.support import run_python

CLEAN = """#define TWICE(x) /* a comment that
    spans lines */ (2 * (x))
// HAL_KERNEL void decoy(int x) {
HAL_KERNEL void other(HAL_GLOBAL U *x) { if (x) { x[0] = '}'; } }
HAL_KERNEL void
select(HAL_GLOBAL int* HAL_RESTRICT out,  // résultat, (sic)
       /* µ */ const unsigned int value)
{
    out[0] = TWICE(value);
}"""


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\r"), ("utf-16", "\r\n")],
)
def test_files_as_people_save_them(tmp_path, encoding, newline):
    folder = tmp_path / "my kernels"
    folder.mkdir()
    (folder / "parts é.h").write_text(CLEAN, encoding, newline=newline)
    (folder / "main.h").write_text('#include "parts é.h"  // all of it\n', "utf-8")
    out = gh.empty(1, "int32")
    gh.Kernel.from_file(folder / "main.h", name="select")(out, 21, grid=1, block=1)
    assert out.item() == 42


def test_directives_go_on_past_comments_and_stray_spaces():
    source = """/* a
    */ #define SUM 1 /* b
    */ + 2 /* c
    */ + \\  \t
    4
    \ufeffHAL_KERNEL void sum(HAL_GLOBAL i32 *x, \\
                              i32\u00a0more) { *x = SUM + more; }"""
    out = gh.empty(1, "int32")
    gh.Kernel(source)(out, 8, size=1)
    assert out.item() == 15


def test_headers_may_be_included_twice_and_by_each_other(tmp_path):
    files = {
        "once.h": '#pragma once\n#include "guarded.h"\nHAL_FUNCTION i32 one() { return 1; }',
        "guarded.h": '#ifndef GUARDED\n#define GUARDED\n#include "once.h"\n'
        "HAL_FUNCTION i32 two() { return 2; }\n#endif",
        "main.h": '#if 0\n#include "once.h"\n#endif\n#include "once.h"\n#include "guarded.h"\n'
        "HAL_KERNEL void f(HAL_GLOBAL i32 *x) { *x = one() + two(); }",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    out = gh.empty(1, "int32")
    gh.Kernel.from_file(tmp_path / "main.h")(out, size=1)
    assert out.item() == 3


@pytest.mark.host_only
def test_a_missing_header_is_traced_to_its_line(tmp_path):
    (tmp_path / "main.h").write_text('\n\n#include "absent.h"')
    with pytest.raises(FileNotFoundError, match=r'main\.h:3: #include "absent\.h"'):
        gh.Kernel.from_file(tmp_path / "main.h")


def test_compile_guards_may_hold_several_definitions(device):
    template = "HAL_KERNEL void which(HAL_GLOBAL i32 *x) {{ x[0] = {}; }}"
    source = "#if HAL_CUDA\n{}\n#elif defined(HAL_HIP)\n{}\n#elif HAL_OPENCL\n{}\n#endif"
    out = gh.empty(1, "int32")
    gh.Kernel(source.format(*map(template.format, range(3))))(out, grid=1, block=1)
    assert out.item() == ["cuda", "hip", "opencl"].index(device.platform)


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("void f() {}", "has no `HAL_KERNEL"),
        (CLEAN, "kernels other, select; give name="),
        ("HAL_KERNEL int f() {}", "found `HAL_KERNEL int f"),
        ("HAL_KERNEL void f(f32 *x) {}", "must be HAL_GLOBAL"),
        ("HAL_KERNEL void f(long n) {}", "`long n` has a type that is not the same"),
        ("HAL_KERNEL void f(HAL_GLOBAL f32 **x) {}", "is not `HAL_GLOBAL T"),
        ("HAL_KERNEL void f(i32 n, i64 n) {}", "same name"),
        ("#define T f32\nHAL_KERNEL void f(HAL_GLOBAL T *x) {}", "give it in defines="),
        ("typedef f32 T;\nHAL_KERNEL void f(HAL_GLOBAL T *x) {}", "give it in defines="),
        ('#include "a.h"\nHAL_KERNEL void f() {}', "from_file"),
        ("HAL_KERNEL void f() {}\0", "NUL"),
        ("HAL_KERNEL void f() { '\ud800'; }", "surrogate"),
        ("HAL_KERNEL\u00a0void f() {}", r"found `HAL_KERNEL\\xa0void"),
    ],
)
def test_source_that_cannot_be_checked_is_refused(source, words):
    with pytest.raises(ValueError, match=words):
        gh.Kernel(source)


@pytest.mark.host_only
def test_a_compilers_warning_is_not_printed(tmp_path):
    code = """
    import gpuhal as gh
    x = gh.asarray([1], "int32")
    gh.Kernel("HAL_KERNEL void f(HAL_GLOBAL i32 *x) { *x == 1; *x = *x && 4; }")(x, grid=1, block=1)
    print(x.item())
    """
    cold = {"GPUHAL_CACHE_DIR": str(tmp_path / "ours"), "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    child = run_python(code, device=gh.device("cpu"), env=cold)
    assert (child.stdout, child.stderr) == ("1\n", "")


@pytest.mark.host_only
def test_a_vendors_spelling_is_told_the_dialects():
    with pytest.raises(ValueError, match="write HAL_GLOBAL"):
        gh.Kernel("HAL_KERNEL void f(__global float *x) {}")
