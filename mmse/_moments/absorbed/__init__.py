"""Absorbed effects, as in ``y ~ x | firm + year``: dummies that are projected out, never formed.

By the Frisch–Waugh–Lovell theorem, θ and the residuals are those of the columns that are left once
the dummies D have explained what they can of X and of y. One pass sums DᴴD and Dᴴ[X y] (`levels`),
a small solve gives each level's part of each column (`dummies`), and later passes subtract those
parts from the rows (`effects`), which then go through the path of any other fit.
"""
