"""Optional copies of the memories, in Chroma and Neo4j. They hold no text, and can be rebuilt."""
