"""What each tool takes and gives. A resident's action and an MCP tool derive from the same model."""
