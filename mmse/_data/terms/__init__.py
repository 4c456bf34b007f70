"""From the columns of a frame to those of a model: categories, dates and formulas.

`formula` expands a formula into terms, which are products of `variables`. A variable is a column,
or one of the `expressions` that `syntax` parses. An `encoding` turns the terms into the model's
columns, and a fit saves it in order to treat new rows alike.
"""
