"""The report: findings become a format-neutral document, which a template turns into HTML, Markdown or LaTeX."""
