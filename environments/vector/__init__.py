"""Many games at once, in this process or in workers."""
