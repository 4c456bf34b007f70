"""Absorbed effects, as in ``y ~ x | firm + year``: dummies that are projected out, never formed.

By the Frisch–Waugh–Lovell theorem, θ and the residuals are those of the columns that are left once
the dummies D have explained what they can of X and of y. One pass sums DᴴD and Dᴴ[X y] (`levels`),
a small solve (`dummies`) gives each level's part of each column (`effects`), and later passes
subtract those parts from the rows (`within`), which then take the path of any other fit.
"""
