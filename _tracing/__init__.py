"""The fixed inputs that golden files and diagnostics put through a pipeline, and the hashes of what comes out."""
