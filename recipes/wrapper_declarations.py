from .declarations import LIFE_RULES as LIFE_RULES
from .declarations import Observe as Observe
