#pragma once

// Note that a matrix has failed. The code falls as the place rises, so the error names the first
// such matrix, whichever thread comes first.
HAL_FUNCTION void report_matrix(HAL_GLOBAL u32 *slot, i64 place) {
    hal_atomic_max(u32, slot, place < (i64)~0u ? ~(u32)place : 1u);
}
