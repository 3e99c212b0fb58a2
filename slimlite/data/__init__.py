"""Input: record files, parsers, queues, `tf.data` pipelines, and slim's datasets and providers."""
