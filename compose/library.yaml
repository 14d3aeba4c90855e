# A Library in a folder of your own, in place of the one in the tools' state.
services:
  tools:
    volumes:
      - {type: bind, source: "${VILLAGE_LIBRARY_DIR}", target: /village/library, bind: {create_host_path: false}}
