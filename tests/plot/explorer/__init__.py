"""The explorer's tests are a package, so that their one browser closes when they end."""
