import hashlib
from functools import cache
from pathlib import Path

__version__ = "0.1.0"


@cache
def source_digest() -> str:
    """Differs between two installs whose code differs, even under one version number."""
    package = Path(__file__).parent
    files = sorted(set(package.rglob("*.py")) - set(package.glob("examples/**/*.py")))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
