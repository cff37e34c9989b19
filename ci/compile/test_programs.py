"""Every program that the suite launches in the GPU shape, through the vendor's real compiler."""

from ci import record

# With no size to unroll for, each of their threads indexes a column of up to 32 values.
KEEP_A_COLUMN = {"lu_panel", "small_determinant", "small_solve", "substitute"}
# These have more values that all threads share than AMD has scalar registers. The rest are kept in
# lanes of vector registers, which takes no memory.
MANY_SCALARS = {"attend_by_key", "attend_by_query", "copy_pieces"}


def has_many_scalars(program):
    """In a product of bools, each of a run's truth values takes scalar registers as a mask."""
    of_bools = program.defines.get("MATRIX_PRODUCT") == "1" and program.defines["V"] == "b8"
    return of_bools or program.signature.name in MANY_SCALARS


def test_program_compiles_cleanly(broken, program, cover):
    in_full = record.everything() or record.label(program) in cover
    found = (in_full or broken(program, disassemble=False)) and broken(program)
    if program.signature.name in KEEP_A_COLUMN and program.defines["SIZE"] == "0":
        found.pop("private memory", None)
    spills = found.get("private memory", [])
    if has_many_scalars(program) and all(each.startswith("sgpr_spill") for each in spills):
        found.pop("private memory", None)
    if "atomicAdd(" in program.signature.body:  # CUDA C keeps the hardware's, which flushes
        found.pop("flush to zero", None)
    if not record.is_product(program):
        # A test's own kernel tries the dialect. Its author's style is not on trial.
        found = {rule: found[rule] for rule in ("flush to zero", "contraction") if rule in found}
    assert not found, f"{found}\nwith {program.defines}"
