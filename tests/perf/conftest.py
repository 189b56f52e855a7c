"""perf/ is not a package that is installed, so its tests find it by its path."""

import sys

from support import ROOT

sys.path.insert(0, str(ROOT / "perf"))
