"""`import_graph_def`: names, edits, old forms, and what cannot run."""

import tracemalloc

import numpy as np
import pytest
from google.protobuf import text_format

import slimlite as slim
import slimlite.compat.v1 as tf

FLOAT = "attr { key: 'T' value { type: DT_FLOAT } }"
X = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"


def node(name, op, *inputs, more=FLOAT):
    listed = " ".join(f"input: '{each}'" for each in inputs)
    return f"node {{ name: '{name}' op: '{op}' {listed} {more} }}"


def const(name, sizes, values, dtype="DT_FLOAT"):
    shape = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {shape} }} {values} }}"
    return node(name, "Const", more=f"attr {{ key: 'value' value {{ {tensor} }} }}")


def graph(*parts):
    return text_format.Parse(" ".join(parts), tf.GraphDef())


def calling(name, *callees):
    """A function that passes its argument through each of these."""
    names = ["a", *(f"n{place}:b:0" for place in range(len(callees)))]
    calls = (
        node(f"n{i}", x, names[i], more="").replace("node", "node_def", 1)
        for i, x in enumerate(callees)
    )
    arguments = "input_arg { name: 'a' type: DT_FLOAT } output_arg { name: 'b' type: DT_FLOAT }"
    returns = f"ret {{ key: 'b' value: '{names[-1]}' }}"
    return f"function {{ signature {{ name: '{name}' {arguments} }} {' '.join(calls)} {returns} }}"


def test_names_scopes_and_maps():
    graph_def = graph(node("y", "Neg", "a/b"), node("a/b", "Square", "x"), X)
    y, op = tf.import_graph_def(graph_def, {"x": [3.0]}, ["y:0", "a/b"])
    assert (y.name, op.name, y.numpy().tolist()) == ("import/y:0", "import/a/b", [-9])
    with tf.name_scope("outer"):
        assert tf.import_graph_def(graph_def, None, ["y:0"], "")[0].name == "outer/y:0"
    assert tf.import_graph_def(graph_def, None, ["y"])[0].name == "import_1/y"
    names = [tf.import_graph_def(graph_def, None, ["y:0"], "")[0].name for _ in range(2)]
    assert names == ["y:0", "y_1:0"]
    assert slim.run("y_1:0", {"x_1:0": 2}) == -4


def test_the_default_graph_keeps_what_is_imported():
    tf.import_graph_def(graph(const("c", [], "float_val: 2"), node("y", "Neg", "c")), name="")
    assert slim.run("y:0") == -2


def test_an_edited_message_is_imported_as_edited():
    slim.math.square(slim.placeholder("float32", [2], "x"), name="y")
    graph_def = slim.get_default_graph().as_graph_def()
    graph_def.node[0].attr["shape"].shape.CopyFrom(tf.TensorShape([None]).as_proto())
    graph_def.node[1].op = "Sqrt"
    graph_def.node.extend([tf.NodeDef(name="z", op="Neg", input=["y"])])
    tf.import_graph_def(text_format.Parse(str(graph_def), tf.GraphDef()))
    assert slim.run("import/z:0", {"import/x:0": [1, 4, 9]}).tolist() == [-1, -2, -3]


def test_an_old_placeholder_with_an_empty_shape_takes_any():
    old = X[:-1] + "attr { key: 'shape' value { shape {} } } }"
    assert tf.import_graph_def(graph(old), None, ["x:0"])[0].shape.rank is None
    assert (
        tf.import_graph_def(graph(old, "versions { producer: 27 }"), None, ["x:0"])[0].shape == ()
    )


@pytest.mark.parametrize(
    ("sizes", "values", "dtype", "expected"),
    [
        ([3], "float_val: [1, 2]", "DT_FLOAT", [1, 2, 2]),
        ([2], "", "DT_INT64", [0, 0]),
        ([2], "int_val: 200", "DT_QUINT8", [200, 200]),
        ([0], "string_val: ''", "DT_STRING", []),
        ([2], "string_val: ['a', 'bc']", "DT_STRING", [b"a", b"bc"]),
        ([1], "half_val: 15360", "DT_HALF", [1]),
        ([1], "scomplex_val: [1, 2]", "DT_COMPLEX64", [1 + 2j]),
        ([2], r"tensor_content: '\000\007'", "DT_BOOL", [False, True]),
    ],
)
def test_constants(sizes, values, dtype, expected):
    graph_def = graph(const("c", sizes, values, dtype))
    value = tf.import_graph_def(graph_def, None, ["c:0"])[0].numpy()
    assert (
        value.tolist()
        == tf.make_ndarray(graph_def.node[0].attr["value"].tensor).tolist()
        == expected
    )
    assert tf.make_ndarray(tf.make_tensor_proto(value)).tolist() == expected


def test_an_unknown_op_fails_only_if_it_must_run_and_is_written_again():
    mode = "attr { key: 'mode' value { s: 'odd' } }"
    graph_def = graph(X, node("u", "Mystery", "x", more=mode), node("y", "Neg", "u:1"))
    tf.import_graph_def(graph_def, name="")
    assert slim.run("y:0", {"u:1": [2]}).tolist() == [-2]
    with pytest.raises(tf.errors.NotFoundError, match=r"^u \(Mystery.*no op of the type 'Mystery'"):
        slim.run("y:0", {"x:0": 1})
    assert slim.get_default_graph().as_graph_def().node[1] == graph_def.node[1]


@pytest.mark.parametrize(
    ("more", "error", "message"),
    [
        ("attr { key: 'later' value { i: 1 } }", tf.errors.UnimplementedError, "later=1"),
        ("attr { key: 'T' value { type: DT_BFLOAT16 } }", tf.errors.UnimplementedError, "bfloat16"),
        ("input: 'x'", tf.errors.InvalidArgumentError, "2 tensors do not fit"),
    ],
)
def test_so_does_a_known_one_that_cannot_be_built(more, error, message):
    tf.import_graph_def(graph(X, node("y", "Neg", "x", more=more)), name="")
    with pytest.raises(error, match=message):
        slim.run("y:0", {"x:0": 1})


def test_a_later_attribute_at_its_writers_default_is_dropped():
    default = "op { name: 'Neg' attr { name: 'later' default_value { i: 1 } } }"
    graph_def = graph(X, node("y", "Neg", "x", more="attr { key: 'later' value { i: 1 } }"))
    op_list = text_format.Parse(default, slim.protos.OpList())
    (y,) = tf.import_graph_def(graph_def, {"x": 2.0}, ["y:0"], producer_op_list=op_list)
    assert y.numpy() == -2


def test_a_mapped_tensor_must_fit_and_overrules_the_recorded_shapes():
    x = slim.placeholder("float32", [2, 3], "x")
    slim.math.matmul(x * 2, np.ones((3, 1), "float32"), name="y")
    graph_def = x.graph.as_graph_def(add_shapes=True)
    rows = slim.placeholder("float32", [None, 3])
    assert tf.import_graph_def(graph_def, {"x": rows}, ["y:0"])[0].shape.as_list() == [None, 1]
    with pytest.raises(ValueError, match=r"import_1/y \(MatMul"):
        tf.import_graph_def(graph_def, {"x": np.ones((2, 4), "float32")})
    with pytest.raises(ValueError, match="x:0 is float32"):
        tf.import_graph_def(graph_def, {"x": [[1, 2, 3]]})
    with pytest.raises(ValueError, match=r"input_map names 'xx'.*'x'"):
        tf.import_graph_def(graph_def, {"xx": rows})


DEEP = " ".join(calling(f"f{i}", f"f{i + 1}") for i in range(40)) + calling("f40")
WIDE = " ".join(calling(f"f{i}", *[f"f{i + 1}"] * 2) for i in range(30)) + calling("f30")
CALL = X + node("y", "f0", "x", more="")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (node("a", "Neg", "b") + node("b", "Neg", "a"), "cycle: 'a' needs 'b' needs 'a'"),
        (X + node("y", "Neg", "xx"), "'y' .* needs the input 'xx'.* 'x'"),
        (X + X, "two nodes named 'x'"),
        (node("a b", "NoOp"), "not a valid node"),
        (const("c", [2**20, 2**20], "float_val: 1"), r"'c' \(Const\): its value.* GiB"),
        (const("c", [2**40, 2**40], ""), "impossible shape"),
        (const("c", [2], "tensor_content: 'abc'"), "3 bytes"),
        (X + node("e", "Exit", "x"), "a loop's inside and outside"),
        (X + node("e", "Enter", "x"), "incomplete"),
        (CALL + f"library {{ {calling('f0', 'f0')} }}", "calls itself"),
        (CALL + f"library {{ {DEEP} }}", "more than 32 deep"),
        (CALL + f"library {{ {WIDE} }}", "more than 1,000,000 nodes"),
        (X + node("y", "PartitionedCall", "x"), "calls the function None"),
    ],
    ids=range(13),
)
def test_what_is_not_a_graph_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        tf.import_graph_def(graph(text))


def test_a_long_chain_in_reverse_needs_no_recursion():
    graph_def = graph(X)
    for place in reversed(range(3000)):
        graph_def.node.add(name=f"n{place}", op="Neg", input=[f"n{place - 1}" if place else "x"])
    assert tf.import_graph_def(graph_def, {"x": 2.0}, ["n2999:0"])[0].numpy() == 2


def test_weights_are_copied_once_and_filled_only_when_needed():
    weights = tf.make_tensor_proto(np.arange(2**20, dtype="float32"))
    graph_def = graph(const("short", [2**26], "float_val: [1, 2]"))
    graph_def.node.add(name="w", op="Const").attr["value"].tensor.CopyFrom(weights)
    tf.import_graph_def(graph(X))
    tracemalloc.start()
    tf.import_graph_def(graph_def)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * 2**22


def test_a_file_is_written_only_if_a_fetch_names_the_op(tmp_path):
    write = tf.write_file(str(tmp_path / "out"), "text", name="write")
    with tf.control_dependencies([write]):
        y = tf.identity(1.0, "y")
    tf.import_graph_def(y.graph.as_graph_def())
    with pytest.raises(tf.errors.PermissionDeniedError, match="import/write"):
        slim.run("import/y:0")
    assert not (tmp_path / "out").exists()
    slim.run(["import/y:0", "import/write"])
    assert (tmp_path / "out").read_text() == "text"


def test_strings_are_added():
    graph_def = graph(
        const("c", [], r"string_val: 'a\000'", "DT_STRING"), node("y", "Add", "c", "c")
    )
    (y,) = tf.import_graph_def(graph_def, None, ["y:0"])
    assert slim.run(y + "b\0") == b"a\0a\0b\0"


def test_printing_goes_to_the_terminal_and_never_to_a_file(capsys, tmp_path):
    to_file = f"attr {{ key: 'output_stream' value {{ s: 'file://{tmp_path}/out' }} }}"
    text = const("c", [], "string_val: 'hello'", "DT_STRING")
    nodes = node("a", "PrintV2", "c", more=""), node("b", "PrintV2", "c", more=to_file)
    tf.import_graph_def(graph(text, *nodes), name="")
    slim.run("a")
    assert capsys.readouterr().err == "hello\n"
    with pytest.raises(tf.errors.UnimplementedError, match="would write to file:"):
        slim.run("b")


def test_a_list_grows_if_a_later_attribute_says_so():
    y = tf.TensorArray("float32", 1).write(0, 1.0).write(1, 2.0).flow
    graph_def = y.graph.as_graph_def()
    graph_def.node[-1].attr["resize_if_index_out_of_bounds"].b = True
    (items,) = tf.import_graph_def(graph_def, None, [y.name])
    assert tf.raw_ops.TensorListLength(input_handle=items).numpy() == 2


def test_a_python_function_is_not_called():
    y = tf.py_func(lambda: np.float32(1), [], tf.float32, name="y")
    with pytest.raises(tf.errors.UnimplementedError, match="Python function"):
        tf.import_graph_def(y.graph.as_graph_def(), None, ["y:0"])[0].numpy()


def test_only_the_first_nodes_of_a_block_are_written_with_its_control_inputs():
    x = tf.placeholder("float32", [], "x")
    with tf.control_dependencies([tf.no_op("first")]):
        tf.square(tf.negative(x, "a"), "b")
    nodes = {node.name: list(node.input) for node in x.graph.as_graph_def().node}
    assert (nodes["a"], nodes["b"]) == (["x", "^first"], ["a"])
