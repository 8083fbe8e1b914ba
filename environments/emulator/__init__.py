"""ALE's emulator: playing it, saving it and restoring it."""
