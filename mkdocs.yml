site_name: AI Village

theme:
  name: material
  font: false # the pages load nothing from another host
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Contents: README.md
  - Tutorial:
      - tutorial/first-village.md
      - tutorial/first-program.md
      - tutorial/first-study.md
  - Guides:
      - guides/running.md
      - guides/model-servers.md
      - guides/probe.md
      - guides/troubleshooting.md
      - guides/gpu-host.md
      - guides/backups.md
      - guides/alerts.md
      - guides/observatory.md
      - guides/steering.md
      - guides/problem-sets.md
      - guides/training.md
      - guides/browser.md
      - guides/chroma-and-neo4j.md
      - guides/federation.md
      - guides/studies.md
      - guides/scenarios.md
      - guides/research.md
      - guides/mcp.md
      - guides/library.md
      - guides/judges.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/policy.md
      - reference/actions.md
      - reference/events.md
      - reference/routes.md
      - reference/export-schema.md
      - reference/stack.md
      - reference/metrics.md
      - reference/figures.md
      - reference/glossary.md
  - Explanation:
      - explanation/architecture.md
      - explanation/turns.md
      - explanation/workshop.md
      - explanation/society.md
      - explanation/memory.md
      - explanation/digests.md
      - explanation/record.md
      - explanation/security.md
      - explanation/limits.md
