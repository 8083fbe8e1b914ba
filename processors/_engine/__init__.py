"""The engine for pipelines. Nothing here changes a result: it only makes the built-in stages faster."""
