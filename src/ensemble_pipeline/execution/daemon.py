"""Spark's Python daemon, with the imports done once before it forks its workers."""

import gc
import sys

if __name__ == "__main__":
    gc.disable()  # Imports leave no garbage worth looking for.
    # Spark puts zipped copies of PySpark first. They have no bytecode, and every task rescans them.
    sys.path[:] = [path for path in sys.path if not path.endswith((".zip", ".jar"))]
    for path in [path for path in sys.path_importer_cache if ".zip" in path or ".jar" in path]:
        del sys.path_importer_cache[path]

    import pandas  # noqa: F401 (Arrow imports it on its first conversion)
    import pyspark.worker  # noqa: F401
    from numba.core.registry import cpu_target
    from pyspark.daemon import manager

    import ensemble_pipeline.learners
    import ensemble_pipeline.table.labelled  # noqa: F401

    cpu_target.target_context.refresh()
    gc.freeze()  # A worker collects its garbage after every task, and would scan all these imports.
    gc.enable()
    manager()
