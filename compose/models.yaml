# A gateway that can embed and rerank. It has no way out, so `village up` downloads the models for it.
services:
  memory:
    image: localhost/ai-village-memory-full
    build: {target: memory-full}
    mem_limit: ${MEMORY_PROJECTION_MIB:-2048}m
    environment:
      MEMORY_EMBEDDING_MODEL: ${MEMORY_EMBEDDING_MODEL:-}
      MEMORY_RERANK: ${MEMORY_RERANK:-false}
      MEMORY_RERANK_MODEL: ${MEMORY_RERANK_MODEL:-}
