"""Every record on which gpuhal's contract differs from the framework's, with the reason.

Tests hold these records to the contract instead. None is skipped.
"""

import re

DIFFERENCES = {
    r"(gather|scatter|scatter_nd)-\d+-\w+-negative(-.*)?": "negative indices count from the end",
    r"scatter-\d+-ResourceScatterM(in|ax)-nan-update-.*": "min and max pass a NaN update on",
    r"scatter-218-.*": "only integer division by zero is an error",
    r"scatter_nd-\d+-\w+-scalar-update-.*": "updates broadcast",
    r"scatter_nd-110-.*": "updates broadcast",
    r"activation-097-.*": "relu's gradient at NaN is 0, as in TensorFlow",
    r"activation-099-.*": "a dead unit's gradient is 0 even for an infinite dy, as in PyTorch",
    r"tensor_(list|array)-\d+-\w+-(get|set|read|write|gather|scatter)-negative-.*": (
        "negative positions count from the end"
    ),
    r"tensor_list-049-.*": "scatter grows a list",
    r"tensor_list-058-.*": "stack has no num_elements, which serves only graphs",
    r"select-088-Select-scalar-branch-.*": "branches broadcast",
}


def differs(case):
    return any(re.fullmatch(pattern, case.id) for pattern in DIFFERENCES)
