# The Library's folder of documents.
services:
  tools:
    volumes:
      - {type: bind, source: "${VILLAGE_LIBRARY_DOCUMENTS}", target: /village/documents, read_only: true, bind: {create_host_path: false}}
