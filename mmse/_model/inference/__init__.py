"""How far an estimate can be trusted.

- `theory` derives the classical covariance from the moments, and warns where none applies.
- `covariance` turns one into standard errors, intervals and p values. It alone decides that a
  robust error is undefined.
- `robust` computes robust and clustered errors. It reads the fitted `rows` again, and keeps sums of
  their `scores`.
- `hypotheses` has tests, contrasts and the analysis of variance, and `terms` says what it means to
  test a term. `influence` judges single rows, and `prediction` gives intervals for new ones.
- `exact` withholds t and F where both an estimate and its error are mere rounding.
- `goodness` has R², AIC and their kin, and `collinearity` the condition numbers.

Leading axes are a stack of fits, as everywhere in the core.
"""
