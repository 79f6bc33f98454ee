"""Side-by-side timings. See docs/speed.md."""

import os

# These would hold OpenBLAS, ours and the peers' alike, to an older processor's code. It reads them as it loads.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
