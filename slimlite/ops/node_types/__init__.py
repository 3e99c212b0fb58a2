"""Op types that TensorFlow's graphs hold and that no function here builds, made from other ops.

Only `ops.core.raw.schemas` imports these modules.
"""
