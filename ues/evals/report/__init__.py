"""Reports for people, as HTML or Markdown, built from summaries and ablations alone."""
