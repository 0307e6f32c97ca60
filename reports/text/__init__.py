"""Results in words: the terminal, Markdown, and the phrases that the pages share."""
