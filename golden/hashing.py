from ..processors.synthetic import checksum, leaves, scalars  # noqa: F401
from .checksums import fingerprint  # noqa: F401
