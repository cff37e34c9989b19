// The number that results spells out which launches ran, and in what order.
HAL_KERNEL void append_digit(HAL_GLOBAL u32 *number, u32 digit) { *number = *number * 10 + digit; }
