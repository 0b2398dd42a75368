"""Everything that needs a GPU, on generated data, into one Markdown report."""
