"""Saving and loading: the file itself (`storage`), and each part of a fit as a record in it."""
