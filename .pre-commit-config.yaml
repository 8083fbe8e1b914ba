# The hook calls `make lint`, so a commit and CI are checked by the same tools with the same settings.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, clang-format and mypy
        entry: make lint
        language: system
        pass_filenames: false
        files: \.(py|pyi|cpp|h|md|toml)$|^\.clang-format$
