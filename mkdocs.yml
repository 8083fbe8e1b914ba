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
            # Plumbing between framestep's own parts has no underscore, but is no part of the API.
            filters:
              - "!^_"
              - "!^(button_of|report_cut|take_action|read|lives_in|given_seed|noop_action|of|from_summary|summary|wrap)$"
              - "!^(with_differences|differences|has_code|without_code|disabled_by|origin_of|is_chosen|as_built_in)$"
              - "!^(inner_stages|with_stages)$"
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true
            docstring_section_style: list
