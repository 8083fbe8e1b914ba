from .making import wrap as wrap
