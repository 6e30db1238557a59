"""From a model's answers on held rows to evidence, for `fit` and `certify` alike.

Batches are counted into a `tally`, whose `labels` are matched and whose cells a measure scores
(`scoring`). The plan turns those into `evidence`, and `findings` divides δ among the claims. For a
model that was trained elsewhere, `sampled` finds the draws and `outside` issues the certificate.
"""
