site_name: dmfp
site_description: Bayesian exploration for Gymnasium, with exact regret
site_dir: site
use_directory_urls: false  # so that the built pages also open as plain files
exclude_docs: hooks/
extra_css: [style.css]
watch: [README.md]

hooks:
  - docs/hooks/pages.py

theme:
  name: material
  font: false  # the default ones are fetched from the web
  features: [content.code.copy, navigation.footer, navigation.tabs]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

nav:
  - Home: index.md  # the README
  - Tutorials:
      - tutorials/compare-agents.md
      - tutorials/plug-in-an-environment.md
      - tutorials/decide-from-a-log.md
  - Guides:
      - experiments.md
      - tensorboard.md
      - your-own.md
      - environments.md
      - deep.md
      - logs.md
      - architecture.md
  - Methods:
      - agents.md
      - dmfp.md
      - belief.md
      - quantities.md
      - regret.md
      - posterior.md
      - mathematics.md
  - Results: results.md
  - Reference:  # the hook adds the generated pages
      - Overview: reference.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.betterem:
      smart_enable: all  # the stars of Q* and V* are no emphasis
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
