"""The only import of TensorFlow, and the configuration that must precede it."""

import gc
import logging
import os
import re
import warnings

from . import TF1, machine, require_runtime

_DEPRECATION = re.compile(r"(is|are|be) deprecated|contrib module will not be included")

_runtime = require_runtime()
machine.require_avx()
machine.retain_freed_memory()

os.environ["TF2_BEHAVIOR"] = "0"  # "1" is inherited from a parent that imported TensorFlow 2
# Otherwise the first session sets the thread pool size of every later session.
os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # 2.15 logs a oneDNN notice at every start
# TensorFlow clusters the ops for XLA even if it compiles none, in quadratic time.
os.environ.setdefault("TF_XLA_FLAGS", "--tf_xla_clustering_fuel=0")

# Nearly every TF1 call is deprecated. Only those warnings are filtered: tf.logging still works.
logging.getLogger("tensorflow").addFilter(
    lambda record: not _DEPRECATION.search(record.getMessage())
)
warnings.filterwarnings("ignore", module=r"(tensorflow|tensorboard|keras|h5py)")
warnings.filterwarnings("ignore", message=r".*`tf\..*` is deprecated|numpy.ufunc size changed")

# The import allocates a million long-lived objects, so garbage collection would only slow it down.
gc.disable()
import tensorflow as tf  # noqa: E402

gc.freeze()
gc.enable()

if _runtime != TF1:
    from .compat import enable_v1_api

    tf = enable_v1_api(tf)
