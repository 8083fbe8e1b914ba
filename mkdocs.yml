# `make docs` builds the site. docs/site_hooks.py adds the README, the examples, the reference and the navigation.
site_name: framestep
site_dir: build/site
use_directory_urls: false  # The pages then open straight from the disk.
hooks: [docs/site_hooks.py]
exclude_docs: |
  *.py
  __pycache__/

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, toc.integrate]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true
            docstring_section_style: list
