"""The engine for games. Nothing here changes a result: it only makes the built-in environments faster."""
