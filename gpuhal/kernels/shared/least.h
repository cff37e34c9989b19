// The lesser of two counts. Written with ?: it can be miscompiled by Mesa 22.
#pragma once

HAL_FUNCTION i64 least(i64 a, i64 b) { return hal_min(i64, a, b); }
