from .catalog import built_in_base as built_in_base
