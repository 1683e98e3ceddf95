"""One function per use case. Each owns its transaction, and commits before it returns."""
