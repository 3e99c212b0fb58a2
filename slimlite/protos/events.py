"""What TensorBoard's event files hold."""

from slimlite.protos import framework
from slimlite.protos.schema import Enum, Schema

SCHEMA = Schema(
    "events",
    {
        "SummaryDescription": {"type_hint": (1, "string")},
        "HistogramProto": {
            "min": (1, "double"),
            "max": (2, "double"),
            "num": (3, "double"),
            "sum": (4, "double"),
            "sum_squares": (5, "double"),
            "bucket_limit": (6, "repeated double"),
            "bucket": (7, "repeated double"),
        },
        "SummaryMetadata": {
            "plugin_data": (1, "SummaryMetadata.PluginData"),
            "display_name": (2, "string"),
            "summary_description": (3, "string"),
        },
        "SummaryMetadata.PluginData": {"plugin_name": (1, "string"), "content": (2, "bytes")},
        "Summary": {"value": (1, "repeated Summary.Value")},
        "Summary.Image": {
            "height": (1, "int32"),
            "width": (2, "int32"),
            "colorspace": (3, "int32"),
            "encoded_image_string": (4, "bytes"),
        },
        "Summary.Audio": {
            "sample_rate": (1, "float"),
            "num_channels": (2, "int64"),
            "length_frames": (3, "int64"),
            "encoded_audio_string": (4, "bytes"),
            "content_type": (5, "string"),
        },
        "Summary.Value": {
            "tag": (1, "string"),
            "simple_value": (2, "float", "value"),
            "obsolete_old_style_histogram": (3, "bytes", "value"),
            "image": (4, "Summary.Image", "value"),
            "histo": (5, "HistogramProto", "value"),
            "audio": (6, "Summary.Audio", "value"),
            "node_name": (7, "string"),
            "tensor": (8, "TensorProto", "value"),
            "metadata": (9, "SummaryMetadata"),
        },
        "Event": {
            "wall_time": (1, "double"),
            "step": (2, "int64"),
            "file_version": (3, "string", "what"),
            "graph_def": (4, "bytes", "what"),
            "summary": (5, "Summary", "what"),
            "log_message": (6, "LogMessage", "what"),
            "session_log": (7, "SessionLog", "what"),
            "tagged_run_metadata": (8, "TaggedRunMetadata", "what"),
            "meta_graph_def": (9, "bytes", "what"),
        },
        "LogMessage": {"level": (1, "LogMessage.Level"), "message": (2, "string")},
        "LogMessage.Level": Enum(UNKNOWN=0, DEBUGGING=10, INFO=20, WARN=30, ERROR=40, FATAL=50),
        "SessionLog": {
            "status": (1, "SessionLog.SessionStatus"),
            "checkpoint_path": (2, "string"),
            "msg": (3, "string"),
        },
        "SessionLog.SessionStatus": Enum(STATUS_UNSPECIFIED=0, START=1, STOP=2, CHECKPOINT=3),
        "TaggedRunMetadata": {"tag": (1, "string"), "run_metadata": (2, "bytes")},
    },
    imports=[framework.SCHEMA],
)

__all__ = list(SCHEMA.names)
__getattr__ = SCHEMA.attribute
