site_name: unmix
site_description: How many populations are in these measurements, what are they, and how sure can you be?
site_dir: build/site
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/public_names.py]
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "!_parts$"]
            inherited_members: true
            heading_level: 3
            show_root_heading: true
            show_bases: false
            show_source: false
            separate_signature: true

nav:
  - index.md
  - tutorial.md
  - reading.md
  - choosing.md
  - Worked cases:
      - cases.md
      - cases/zircons.md
      - cases/doses.md
      - cases/serology.md
      - cases/stars.md
      - cases/tumour.md
      - cases/survey.md
      - cases/grains.md
      - cases/table.md
  - Models:
      - kernels.md
      - observations.md
      - columns.md
      - latent-classes.md
      - samples.md
      - priors.md
      - dirichlet.md
      - dating.md
      - density.md
      - estimate.md
      - measures.md
  - Reference:
      - reference.md
      - api.md
      - files.md
      - plots.md
      - saving.md
      - parallel.md
      - sklearn.md
      - limits.md
  - How it works:
      - populations.md
      - methods.md
      - defaults.md
      - benchmarks.md
      - ohn-lin.md
      - architecture.md
