from .recipe import FIELDS as FIELDS
from .settings import STAGE_SETTINGS

PIPELINE_FIELDS = ("stages", *STAGE_SETTINGS)
