"""Tables, terminal answers, Markdown and the site. Reads only the store."""
