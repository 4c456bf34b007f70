"""The moments of stacks, groups and windows."""
