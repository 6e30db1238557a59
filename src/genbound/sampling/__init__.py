"""How the rows were drawn: the `designs`, and `choosing` one from flags or from a check.

A certificate states its sampling as an assumption. A check may choose it, but nothing that the
check measured reaches the split, the model or the bound, so the choice spends no δ.
"""
