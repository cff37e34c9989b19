"""Every program that the suite launches in the GPU shape, through the vendor's real compiler."""

from ci import record


def test_program_compiles_cleanly(broken, program):
    found = broken(program)
    if not record.is_product(program):
        # A test's own kernel tries the dialect. Its author's style is not on trial.
        found = {rule: found[rule] for rule in ("flush to zero", "contraction") if rule in found}
    assert not found, f"{found}\nwith {program.defines}"
