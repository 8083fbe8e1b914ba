import types

from .settings import STAGE_SETTINGS, WRAPPER_SETTINGS

LISTINGS = {
    "stages": types.SimpleNamespace(fields=STAGE_SETTINGS),
    "wrappers": types.SimpleNamespace(fields=WRAPPER_SETTINGS),
}
