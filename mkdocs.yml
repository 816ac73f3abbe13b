# The manual as a site, for Zensical. `make docs` builds it.
site_name: bandit-shift-gym
site_description: Offline-to-online contextual bandits that warm start from a possibly biased log
use_directory_urls: false
docs_dir: build/manual # Written by docs/gather_site.py.

validation:
  invalid_links: true
  invalid_link_anchors: true

theme:
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]

markdown_extensions:
  - mkdocs-click
  - pymdownx.superfences
  - toc:
      permalink: true
      # Anchors as GitHub makes them, so that a link works there and on the site.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: README.md
  - Compare agents:
      - docs/studies.md
      - docs/own-agents.md
      - docs/leaderboard.md
      - docs/papers.md
  - Bring a log:
      - docs/logs.md
      - docs/evaluation.md
      - docs/serving.md
      - docs/deployment.md
      - docs/catalogs.md
  - Agents:
      - docs/agents.md
      - docs/adaptive-transfer.md
      - docs/models.md
      - docs/linear-maths.md
      - docs/performance.md
  - Environments:
      - docs/environments/README.md
      - docs/environments/log-biases.md
      - docs/environments/quadrant-shift.md
      - docs/environments/biased-linear.md
      - docs/environments/biased-arms.md
      - docs/environments/wheel.md
      - docs/environments/clicks.md
      - docs/environments/catalog.md
      - docs/environments/classification.md
      - docs/environments/warfarin.md
      - docs/environments/logged-bandit.md
  - Reference:
      - docs/reference/README.md
      - docs/reference/bandit_gym.md
      - docs/reference/agents.md
      - docs/reference/models.md
      - docs/reference/commands.md
      - docs/glossary.md
      - docs/bibliography.md
  - Project:
      - examples/README.md
      - CHANGELOG.md
      - CONTRIBUTING.md
