# A habitat that has Chromium: podman compose -f compose.yaml -f compose/browser.yaml up
services:
  habitat:
    image: localhost/ai-village-habitat-browser
    build: {target: habitat-browser}
