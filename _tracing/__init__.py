"""What golden files and diagnostics share: fixed inputs, a pipeline run stage by stage, and hashes of the results."""
