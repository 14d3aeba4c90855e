"""A folder of Markdown notes, a folder of documents, and their index."""
