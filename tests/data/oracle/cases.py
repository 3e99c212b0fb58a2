"""Expressions on sparse tensors, strings, records, tables and datasets, and what they give.

This also runs under TensorFlow 1.15.5 on Python 3.7. The names in `names` are in scope.
"""

import gzip
import os
import zlib

import numpy as np

SPARSE = """
A
tf.SparseTensor([[0]], [1], [2, 2])
tf.cast(A, tf.int32)
[tf.shape(A), tf.size(A), tf.rank(A)]
A * tf.constant([1.0, 2.0, 3.0, 4.0])
A / tf.constant([[2.0], [4.0], [8.0]])
tf.cond(tf.constant(False), lambda: A, lambda: B)
tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, tf.sparse_add(x, B)), (0, A))[1].values
tf.sparse_tensor_to_dense(A, -1.0)
tf.sparse_tensor_to_dense(WORDS, "?")
tf.sparse_tensor_to_dense(EMPTY)
tf.sparse_tensor_to_dense(MIXED)
tf.sparse_tensor_to_dense(MIXED, validate_indices=False)
tf.sparse_tensor_to_dense(tf.SparseTensor([[1, 1], [1, 1]], [1, 2], [2, 2]))
tf.sparse_to_dense([1, 3], [5], X[0, 0], X[1, 1])
tf.sparse_to_dense(2, [4], 7)
tf.sparse_to_dense([4], [4], 7)
tf.sparse_to_dense([-1], [4], 7, validate_indices=False)
tf.sparse_to_indicator(IDS, 5)
tf.sparse.from_dense([[0, 2], [3, 0]])
tf.sparse.eye(2, 3)
tf.sparse_reorder(MIXED)
tf.sparse_reshape(A, [2, -1, 3])
tf.sparse_reshape(EMPTY, [-1])
tf.sparse_reshape(A, [5, -1])
tf.sparse_concat(0, [A, B, EMPTY])
tf.sparse_concat(-1, [A, B])
tf.sparse_concat(0, [A, tf.sparse_transpose(B)])
tf.sparse_concat(0, [A, tf.sparse_transpose(B)], expand_nonconcat_dim=True)
tf.sparse_slice(A, [0, 1], [2, 9])
tf.sparse_slice(CUBE, [1, 0, 1], [1, 2, 2])
tf.sparse_split(sp_input=A, num_split=3, axis=1)
tf.sparse_fill_empty_rows(A, X[0, 0])
tf.sparse_fill_empty_rows(WORDS, "none")
tf.sparse_fill_empty_rows(EMPTY, 1.0)
tf.sparse_retain(A, [True, False, True, False])
tf.sparse_reset_shape(B)
tf.sparse_reset_shape(A, [5, 5])
tf.sparse_reset_shape(A, [2, 5])
tf.sparse_transpose(CUBE, [2, 0, 1])
tf.sparse.expand_dims(A, 1)
tf.sparse.expand_dims(A)
tf.sparse_merge(IDS, tf.SparseTensor(IDS.indices, A.values, IDS.dense_shape), 5)
tf.sparse_add(A, B)
tf.sparse_add(A, B, 2.1)
tf.sparse_add(EMPTY, EMPTY)
tf.sparse_add(X, A)
tf.sparse_add(A, CUBE)
tf.sparse_maximum(A, B)
tf.sparse_minimum(A, B)
tf.sparse_reduce_sum(A)
tf.sparse_reduce_sum(CUBE, [0, -1])
tf.sparse_reduce_sum(CUBE, 1, keepdims=True)
tf.sparse_reduce_sum(A, 2)
tf.sparse_reduce_sum_sparse(CUBE, 1)
tf.sparse_reduce_max(A, 1)
tf.sparse_reduce_max_sparse(CUBE, 2, keepdims=True)
tf.sparse_softmax(CUBE)
tf.sparse_tensor_dense_matmul(A, X, adjoint_a=True)
tf.sparse_tensor_dense_matmul(A, X, adjoint_b=True)
tf.sparse_tensor_dense_matmul(A, X)
tf.sparse_segment_sum(X, [0, 2, 2], [0, 0, 2])
tf.sparse_segment_mean(X, [0, 2, 1], [0, 0, 1], num_segments=4)
tf.sparse_segment_sqrt_n(X, [0, 2, 1], [0, 0, 1])
tf.nn.embedding_lookup_sparse(X, tf.sparse_retain(IDS, IDS.values < 3), None, combiner="mean")
tf.nn.embedding_lookup_sparse(tf.transpose(X), FULL, WEIGHTS, combiner="sqrtn")
tf.nn.embedding_lookup_sparse(tf.transpose(X), FULL, WEIGHTS, combiner="sum", max_norm=1.0)
tf.nn.safe_embedding_lookup_sparse(V, tf.SparseTensor(IDS.indices, IDS.values - 1, [3, 2]))
tf.nn.safe_embedding_lookup_sparse(V, FULL, WEIGHTS, default_id=1)
tf.serialize_sparse(WORDS)
tf.deserialize_many_sparse(tf.serialize_many_sparse(CUBE), tf.float32)
tf.deserialize_many_sparse([tf.serialize_sparse(x) for x in (A, tf.sparse.eye(2))], tf.float32)
tf.deserialize_many_sparse(tf.serialize_many_sparse(A), tf.int32)
[tf.serialize_tensor(x) for x in (X, 3, [b"a\\0", b""], np.zeros((0, 2)), [True])]
tf.parse_tensor(tf.serialize_tensor([[1, 2]]), tf.int32)
tf.parse_tensor(bytes.fromhex("08011204120208022a0400002040"), tf.float32)
tf.deserialize_many_sparse(tf.serialize_many_sparse(WORDS), tf.string)
tf.parse_tensor("junk", tf.int32)
tf.sets.intersection([[1, 2, 2], [3, 4, 5]], [[2, 1], [0, 0]])
tf.sets.union(np.array([[1, 9], [3, 3], [0, 0]]), IDS)
tf.sets.difference(np.array([[1, 9], [3, 3], [0, 0]]), IDS, aminusb=False)
tf.sets.difference(WORDS, tf.string_split(["a", "", "c"]))
tf.sets.intersection(IDS, np.array([[1, 9], [3, 3], [0, 0]]))
tf.sets.union([[1]], [[1], [2]])
tf.sets.size(IDS)
tf.edit_distance(tf.string_split(TEXTS, ""), tf.string_split(["a b,c", "x", "", "b"], "")) + X[0]
tf.edit_distance(IDS, FULL, normalize=False)
"""

STRINGS = r"""
tf.string_join([TEXTS, "x", TEXTS], "/")
tf.string_join([["a"], ["b", "c"]])
[tf.reduce_join(GRID, axis, separator="-") for axis in (0, -1, [0, 1], [1, 0], None)]
tf.reduce_join(GRID, 1, keep_dims=True)
tf.reduce_join(tf.zeros([0, 2], tf.string), 0)
[tf.string_split(TEXTS), tf.string_split(TEXTS, ", ", False), tf.string_split(TEXTS, "")]
tf.string_split(["a]b^c-d\\e"], "^]-\\")
tf.string_split("a b")
[tf.strings.split(TEXTS), tf.strings.split(TEXTS, ", "), tf.strings.split(TEXTS, ",", 1)]
tf.strings.split(TEXTS[:3], maxsplit=1)
[tf.substr("hello", pos, size) for pos, size in [(1, 3), (-2, 9), (5, 1), (1, -1), (-5, 0)]]
tf.substr(GRID, [0, 1], [1, 1])
tf.substr("hello", 6, 1)
[tf.substr("größer", pos, 2, unit="UTF8_CHAR") for pos in (2, -3)]
[tf.strings.length(TEXTS), tf.strings.length(TEXTS, unit="UTF8_CHAR")]
tf.string_strip(TEXTS)
[tf.strings.upper(TEXTS), tf.strings.lower("ÄB"), tf.strings.lower("ÄB", "utf-8")]
[tf.encode_base64([b"\xff\xfe", b"a\0", b""], pad) for pad in (False, True)]
tf.decode_base64(["__4", "YQA=", ""])
tf.decode_base64("a+/b")
[tf.as_string(x) for x in (X, [-3, 40], [True, False], np.int64(2**62), [np.inf, np.nan])]
[tf.as_string(X[0], 2, True), tf.as_string(X[0], shortest=True)]
tf.as_string(-7, width=4, fill="0")
tf.as_string(3, precision=2)
tf.string_to_number([" 1.5", "-2e3 ", "inf", "nan", "0x10", ".5", "1e99"])
tf.string_to_number(["-2147483648", " 7 ", "2147483647"], tf.int32)
tf.string_to_number("2147483648", tf.int32)
tf.string_to_number("1.0", tf.int64)
tf.string_to_number("1_0")
tf.string_to_number("")
tf.strings.format("{} and {}", [tf.range(10), "text"])
tf.strings.format("{}", tf.reshape(tf.range(24), [2, 3, 4]), summarize=1)
tf.strings.format("{}|{}|{}", [X, TEXTS, [True, False]], summarize=-1)
tf.regex_replace(TEXTS, r"(\w)(\w)", r"\2\\\1\0")
tf.regex_replace(TEXTS, "[[:punct:][:space:]]+", "_", replace_global=False)
[tf.regex_replace("baac\n", pattern, "-") for pattern in ("a*", "c$", "(?m)c$", "^", r"\Q.\E|b")]
tf.regex_replace(TEXTS, tf.constant("."), tf.constant("?"))
[tf.regex_replace(TEXTS, x, "-") for x in (r"(?i)Ö", r"[\W\d]", r"\b\S", r"[[|&\]a]", r"[^\s,]\z")]
tf.regex_replace(TEXTS, "(", "")
tf.strings.regex_full_match(TEXTS, r"(?i)[A-Z, ]*")
tf.string_to_hash_bucket_fast(LENGTHS, 2**62)
tf.string_to_hash_bucket(LENGTHS, 2**62)
tf.string_to_hash_bucket_strong(LENGTHS, 2**62, [12345, 2**40])
"""

PARSING = r"""
one(R[0], i=Fixed([2], tf.int64), f=Fixed([], tf.float32), s=Fixed([1, 1], tf.string))
one(R[1], i=Var(tf.int64), f=Var(tf.float32), s=Var(tf.string), none=Var(tf.int64))
one(R[2], f=Fixed([2, 1], tf.float32, [1, 2]), unset=Fixed([], tf.string, "x"))
one(R[1], i=Rows([2], tf.int64, True), none=Rows([], tf.string, True))
one(R[0], none=Fixed([], tf.int64))
one(R[2], unset=Fixed([], tf.int64))
one(R[2], i=Fixed([], tf.int64, 1))
one(R[0], i=Fixed([3], tf.int64))
one(R[0], i=Fixed([2], tf.float32))
one(R[0], s=Var(tf.int64))
one(R[1], i=Rows([3], tf.int64, True))
one(R[1], i=Rows([], tf.int64))
one(R[0], i=Fixed([2], tf.int64, 0))
one(R[0], i=Fixed([None], tf.int64))
one(R[0], i=Fixed([2], tf.int32))
one(b"", i=Var(tf.int64))
one(b"\x0a\x05ab", i=Var(tf.int64))
one(R[0] + R[1], i=Var(tf.int64), f=Var(tf.float32))
one(LONG, i=Var(tf.int64), f=Fixed([300], tf.float32))
one(R[1], x=tf.SparseFeature("i", "g", tf.float32, 9))
one(R[1], x=tf.SparseFeature(["i", "i"], "g", tf.float32, [9, 8], True), g=Var(tf.float32))
many(R, i=Var(tf.int64), s=Var(tf.string), f=Fixed([], tf.float32, -1))
many(R, i=Rows([2], tf.int64, True, -1), s=Rows([], tf.string, True))
many(R, x=tf.SparseFeature("i", "i", tf.int64, 9))
many(R, f=Fixed([], tf.float32))
many(tf.zeros([0], tf.string), i=Var(tf.int64), f=Fixed([2], tf.float32), s=Rows([], tf.string, 1))
many(R[0], i=Var(tf.int64))
steps(S[0], {"c": Fixed([], tf.int64), "d": Var(tf.string)}, {"v": Var(tf.float32)})
steps(S[0], None, {"p": Rows([2], tf.int64), "none": Rows([3], tf.string, True)})
steps(S[1], {"c": Fixed([], tf.int64, 5)}, {"none": Var(tf.int64)})
steps(S[0], None, {"none": Rows([], tf.int64)})
steps(S[0], None, {"v": Rows([1], tf.float32)})
tf.io.parse_sequence_example(S, {"d": Var(tf.string)}, {"v": Var(tf.float32)})
tf.io.parse_sequence_example(S, {"c": Fixed([], tf.int64, 5)}, {"p": Rows([2], tf.int64)})
[tf.decode_raw(b"\1\2\3\4\0\0\0\0", kind) for kind in (tf.uint8, tf.int16, tf.float32, tf.int64)]
tf.decode_raw([[b"\0\1\0\2"], [b"\1\0\0\0"]], tf.uint16, little_endian=False)
tf.decode_raw(["", ""], tf.float32)
tf.decode_raw(["abc"], tf.int16)
tf.decode_raw(["ab", "c"], tf.uint8)
tf.decode_csv(['1,2.5,a b', ',,', ' 3 ,1e2,"x,""y"'], [[0], [-1.0], ["?"]])
tf.decode_csv([["a;NA;c"], ['"b;7;']], ["", 3, "-"], ";", False, na_value="NA")
tf.decode_csv("1,2,3,4", [[], [np.int64(0)]], select_cols=[0, 2])
tf.decode_csv("1,", [[], []])
tf.decode_csv("1,2,3", [[0], [0]])
tf.decode_csv("", [[0]])
tf.decode_csv("x", [[0]])
tf.decode_csv('a"b', [[""]])
tf.decode_csv('"a"b,c', [[""], [""]])
tf.decode_csv('"a,c', [[""]])
[tf.decode_compressed([zlib.compress(b"abc")], "ZLIB"), tf.decode_compressed(GZIPPED, "GZIP")]
tf.decode_compressed("abc", "GZIP")
one(tf.decode_json_example(JSON), a=Var(tf.int64))
"""

TABLES = """
table(["a", "b"], [1.5, 2.5], -1.0).lookup(tf.constant([["b", "z"]]))
table(np.array([3, 4]), ["x", "y"], "?").lookup(IDS)
[table(["a", "a"], [1, 1], 0).size()]
table(["a", "a"], [1, 2], 0).size()
table(["a"], [1], 0).lookup(tf.constant([1]))
lookup.index_table_from_tensor(["a", "b"], 5).lookup(TEXTS)
lookup.index_table_from_tensor([7, 8], 3, dtype=tf.int32).lookup(tf.constant([8, 9, 10]))
lookup.index_table_from_tensor(["a"], 9, hasher_spec=lookup.StrongHashSpec([1, 2])).lookup(WORDS)
lookup.index_to_string_table_from_tensor(["a", "b"]).lookup(IDS.values)
lookup.index_table_from_file(FILE("words.txt"), 0, 2).lookup(tf.constant(["b\\t5", "c\\t6"]))
tf.sort(table(["a", "b"], [2, 1], 0).export()[1])
lookup.index_table_from_file(FILE("words.txt"), 0, 3, -1, FAST, tf.string, "x", 0, 1).lookup(WORDS)
lookup.index_to_string_table_from_file(FILE("words.txt"), value_column_index=0).lookup(IDS)
lookup.index_table_from_file(FILE("words.txt"), vocab_size=9).size()
lookup.index_table_from_file(FILE("lines.txt")).size()
lookup.index_table_from_file(FILE("gone.txt")).size()
lookup.string_to_index(WORDS, ["c", "a"])
tf.lookup.StaticVocabularyTable(lookup.KeyValueTensorInitializer(["a"], np.array([0])), 4).size()
"""

DATASETS = """
D.from_tensors({"b": [1, 2], "a": ("x", A)})
D.from_tensor_slices((X, {"n": [1, 2, 3], "s": ["a", b"b\\0", ""]}, A))
D.from_tensor_slices([[1, 2], [3, 4]])
D.from_tensor_slices(([1, 2], [1]))
D.from_tensor_slices(3)
D.from_generator(lambda n: ((i, [b"a"] * i) for i in range(n)), (tf.int32, tf.string), args=[3])
D.from_generator(lambda: [{"a": [1]}, {"a": [1, 2]}], {"a": tf.float32}, {"a": [1]}).take(1)
D.from_generator(lambda: [[1, 2]], tf.int32, [3])
D.range(9, 0, -4)
D.range(3, 3).repeat()
D.zip((N, {"x": N.skip(5).batch(2)}))
N.map(lambda x: [x, {"y": [x, x]}]).map(lambda a, b: b["y"] + a, 3)
N.map(lambda x: tf.check_numerics(1 / tf.to_float(x % 4), "")).prefetch(1).batch(3)
N.map(lambda x: tf.check_numerics(1 / tf.to_float(x % 4), ""), 2).apply(E.ignore_errors()).batch(4)
N.map(lambda x: tf.py_func(lambda i: next(iter([i] * int(i < 2))), [x], tf.int64)).repeat(2)
N.map(lambda x: tf.sparse_slice(A, [x, 0], [1, x + 1])).take(3).batch(2)
N.map(lambda x: tf.cond(x > 2, lambda: tf.map_fn(tf.square, X[0]), lambda: X[1]))
N.map(lambda x: None)
N.filter(lambda x: tf.equal(x % 3, 1))
N.filter(lambda x: x)
N.take(4).flat_map(D.range)
N.flat_map(lambda x: x)
N.interleave(lambda x: D.from_tensors(x).repeat(x % 4), 3, 2)
N.interleave(lambda x: D.from_tensors(x).repeat(x % 4), 2, 1, 2)
N.apply(E.parallel_interleave(lambda x: D.from_tensors(x).repeat(x % 4), 3))
N.take(2).repeat(2).concatenate(N.take(-1).skip(6)).concatenate(N.skip(-1)).prefetch(2)
N.batch(2, True).concatenate(N.batch(3, True))
N.concatenate(N.map(tf.to_float))
N.shard(3, 1).enumerate(5).cache().repeat(2)
N.shard(3, 3)
N.batch(0)
N.shuffle(1).batch(3, drop_remainder=True)
N.shuffle(4).batch(9).map(tf.sort)
N.map(tf.range).batch(2)
N.map(lambda x: (tf.range(x), tf.as_string(x))).padded_batch(3, ([None], []))
N.map(lambda x: {"a": tf.fill([x, 1], "s")}).padded_batch(4, {"a": [-1, 2]}, {"a": "-"}, True)
N.map(tf.range).padded_batch(2, tf.TensorShape([2]), np.int64(-1))
N.map(tf.range).padded_batch(2, [None, None])
D.from_tensors((X, GRID, A)).apply(E.unbatch())
N.batch(3).apply(E.unbatch())
N.window(3, 2).flat_map(lambda x: x.batch(3))
N.window(2, 4, 2).flat_map(lambda x: x.batch(3))
N.window(3, 1, 2, True).flat_map(lambda x: x.batch(3))
N.enumerate().window(4).flat_map(lambda a, b: D.zip((a.batch(4), b.batch(2))))
N.reduce((np.int64(0), tf.zeros([0], tf.int64)), lambda s, x: (s[0] + x, tf.concat([s[1], [x]], 0)))
N.apply(E.scan(np.array([1]), lambda s, x: (s * (x + 1), (x, s))))
N.apply(E.map_and_batch(lambda x: x * 2, 3, drop_remainder=True))
N.apply(E.shuffle_and_repeat(1, 2)).apply(E.take_while(lambda x: x < 3))
N.map(lambda x: x % 3).apply(E.unique())
N.apply(E.group_by_window(lambda x: 2 - x % 3, lambda key, xs: xs.batch(9), 3))
N.map(tf.range).apply(E.bucket_by_sequence_length(tf.size, [2, 5], [1, 2, 3]))
N.map(tf.range).apply(E.bucket_by_sequence_length(tf.size, [3, 8], [2, 3, 9], None, None, True))
N.apply(tf.contrib.data.sliding_window_batch(3, window_shift=2))
N.apply(tf.contrib.data.batch_and_drop_remainder(3))
N.batch(4).apply(tf.contrib.data.assert_element_shape(tf.TensorShape([4])))
E.Counter(3, -2, tf.int32).take(3)
E.choose_from_datasets([N.take(2), N.skip(4)], D.range(2).repeat(9))
E.sample_from_datasets([N.take(2), N.skip(4)], [0.3, 0.7]).batch(9).map(tf.sort)
E.get_single_element(N.batch(9))
E.get_single_element(N)
[E.cardinality(x) for x in (N.batch(3), N.repeat(), N.filter(lambda x: True), N.repeat(2).skip(3))]
D.list_files(FILE("*.txt"), False).map(lambda x: tf.regex_replace(x, ".*/", ""))
D.list_files(FILE("*.none"))
tf.data.TFRecordDataset([FILE("a.record"), FILE("b.record")]).map(tf.strings.length)
tf.data.TFRecordDataset(D.list_files(FILE("?.record"), False), None, 9, 2).map(tf.strings.length)
tf.data.TFRecordDataset(FILE("a.gz"), "GZIP").batch(2).apply(E.parse_example_dataset(WANTED))
tf.data.TFRecordDataset([FILE("cut"), FILE("b.record")]).apply(E.ignore_errors())
E.make_batched_features_dataset(FILE("a.record"), 2, WANTED, READER, "f", None, 1, False)
tf.data.TextLineDataset([FILE("lines.txt"), FILE("words.txt")])
tf.data.FixedLengthRecordDataset(FILE("words.txt"), 3, 2, 2)
E.CsvDataset(FILE("table.csv"), [tf.int32, "?", [1.5]], header=True)
E.CsvDataset(FILE("table.csv"), [tf.string], select_cols=[1], header=True)
"""

CASES = [
    x for each in (SPARSE, STRINGS, PARSING, TABLES, DATASETS) for x in each.strip().split("\n")
]


def feature(tf, values):
    """None gives a feature of no kind, and an empty list one of integers."""
    if values is None:
        return tf.train.Feature()
    kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type([*values, 0][0])]
    return tf.train.Feature(**{kind: {"value": values}})


def example(tf, **features):
    held = {key: feature(tf, x) for key, x in features.items()}
    return tf.train.Example(features={"feature": held}).SerializeToString(deterministic=True)


def sequence(tf, context, **lists):
    steps = {
        key: tf.train.FeatureList(feature=[feature(tf, x) for x in xs]) for key, xs in lists.items()
    }
    return tf.train.SequenceExample(
        context={"feature": {key: feature(tf, x) for key, x in context.items()}},
        feature_lists={"feature_list": steps},
    ).SerializeToString()


def records(tf):
    return [
        example(tf, i=[1, 3], f=[0.5], s=[b"a\0"]),
        example(tf, i=[4, 0, 7, 2], g=[1.0, 2.0, 3.0, 4.0], s=[b"", b"\xff"]),
        example(tf, i=[], unset=None),
    ]


def write_files(tf, folder):
    for name, kept, options in [("a.record", 3, ""), ("b.record", 1, ""), ("a.gz", 3, "GZIP")]:
        with tf.io.TFRecordWriter(os.path.join(folder, name), options) as writer:
            for record in records(tf)[:kept]:
                writer.write(record)
    with open(os.path.join(folder, "a.record"), "rb") as file:
        cut = file.read()[:-5]
    for name, data in {
        "cut": cut,
        "words.txt": b"a\t4\r\nb\t5\nc\t6\n",
        "lines.txt": b"one\n\nth\rree\r\nlast",
        "table.csv": b'n,s,x\r\n1,"a\nb",2\r\n2,,\r\nx,y,3\n4,"""",5',
    }.items():
        with open(os.path.join(folder, name), "wb") as file:
            file.write(data)


def names(tf, folder):
    x = tf.constant(np.cos(np.arange(12)).reshape(3, 4) * 3, tf.float32)
    flat, sparse = tf.reshape(x, [-1]), tf.SparseTensor
    places = [[0, 0], [0, 1], [2, 0], [2, 1]]
    numbers = [(-3) ** (i % 40) for i in range(300)]
    return {
        "tf": tf,
        "np": np,
        "zlib": zlib,
        "X": x,
        "V": tf.Variable(np.sin(np.arange(8, dtype="float32")).reshape(4, 2)),
        "A": sparse([[0, 1], [0, 3], [2, 0], [2, 2]], flat[:4], [3, 4]),
        "B": sparse([[0, 1], [1, 1], [2, 2]], flat[4:7], [3, 4]),
        "MIXED": sparse([[2, 0], [0, 3], [0, 1]], flat[:3], [3, 4]),
        "CUBE": sparse(
            [[0, 0, 0], [0, 1, 0], [0, 1, 2], [1, 1, 1], [1, 1, 2]], flat[:5], [2, 2, 3]
        ),
        "EMPTY": sparse(np.zeros((0, 2), "int64"), flat[:0], [3, 4]),
        "IDS": sparse(places, np.array([3, 1, 0, 4]), [3, 2]),
        "FULL": sparse([[0, 0], [0, 1], [1, 0], [2, 0]], np.array([3, 1, 0, 1]), [3, 2]),
        "WEIGHTS": sparse([[0, 0], [0, 1], [1, 0], [2, 0]], flat[:4], [3, 2]),
        "WORDS": sparse(places, ["a", "b", "c", "c"], [3, 2]),
        "TEXTS": tf.constant(["a, b,,c", "", "  Größe \t x\n", "b"]),
        "GRID": tf.constant([["ab", "cd"], ["ef", "gh"], ["ij", "kl"]]),
        "LENGTHS": [bytes((i * i + 7 * n) % 256 for i in range(n)) for n in [*range(70), 128, 300]],
        "R": records(tf),
        "LONG": example(tf, i=numbers, f=[i / 7 for i in range(300)]),
        "S": [
            sequence(tf, {"c": [2], "d": [b"x", b"y"]}, v=[[1.0], None, [2.0, 3.0]], p=[[1, 2]]),
            sequence(tf, {}, v=[[4.0]], p=[[3, 4], [5, 6]]),
        ],
        "GZIPPED": gzip.compress(b"abc"),
        "JSON": '{"features": {"feature": {"a": {"int64List": {"value": ["1", 2]}}}}}',
        "WANTED": {"i": tf.VarLenFeature(tf.int64), "f": tf.FixedLenFeature([], tf.float32, 0)},
        "Fixed": tf.FixedLenFeature,
        "Var": tf.VarLenFeature,
        "Rows": tf.FixedLenSequenceFeature,
        "one": lambda data, **features: tf.parse_single_example(data, features),
        "many": lambda data, **features: tf.parse_example(data, features),
        "steps": tf.parse_single_sequence_example,
        "lookup": tf.contrib.lookup,
        "FAST": tf.contrib.lookup.FastHashSpec,
        "table": lambda keys, values, default: tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, values), default
        ),
        "FILE": lambda name: os.path.join(folder, name),
        "D": tf.data.Dataset,
        "READER": tf.data.TFRecordDataset,
        "E": tf.data.experimental,
        "N": tf.data.Dataset.range(8),
    }


def leaves(result):
    if isinstance(result, dict):
        return leaves([result[key] for key in sorted(result)])
    if hasattr(result, "dense_shape"):
        return [result.indices, result.values, result.dense_shape]
    if isinstance(result, (list, tuple)):  # Not `list | tuple`: this also runs on Python 3.7.
        return [leaf for each in result for leaf in leaves(each)]
    return [result]


def plain(value):
    """An array's shape and elements, in a form that JSON holds."""
    array = np.array(value, object if isinstance(value, bytes) else None)
    items = [x.decode("latin1") if isinstance(x, bytes) else x for x in array.ravel().tolist()]
    return {"shape": list(array.shape), "items": items}


def drained(tf, session, tensors):
    found = []
    while len(found) < 40:
        try:
            found.append([plain(each) for each in session.run(tensors)])
        except tf.errors.OutOfRangeError:
            break
        except tf.errors.OpError as error:
            found.append(type(error).__name__)
    return found


def gradients(tf, session, tensors, xs):
    floats = [y for y in tensors if y.dtype == tf.float32]
    try:
        found = tf.gradients([tf.sin(y) for y in floats], xs) if floats else []
        return [plain(session.run(tf.convert_to_tensor(x))) for x in found if x is not None] or None
    except (LookupError, TypeError, ValueError, tf.errors.OpError):  # TensorFlow lacks some.
        return None


def observed(tf, case, folder, **options):
    """The types, static shapes, values and gradients that a case gives, or that it is refused."""
    with tf.Graph().as_default(), tf.Session(**options) as session:
        scope = names(tf, folder)
        try:
            result = eval(case, scope)
            iterator = isinstance(result, tf.data.Dataset) and result.make_initializable_iterator()
            tensors = leaves(iterator.get_next() if iterator else result)
            session.run([tf.global_variables_initializer(), tf.tables_initializer()])
            if iterator:
                session.run(iterator.initializer)
            values = (
                drained(tf, session, tensors) if iterator else [*map(plain, session.run(tensors))]
            )
        except (ValueError, TypeError, tf.errors.OpError):
            return "refused"
        return {
            "dtypes": [y.dtype.base_dtype.name for y in tensors],
            "shapes": [None if y.shape.ndims is None else y.shape.as_list() for y in tensors],
            "values": values,
            "gradients": None
            if iterator
            else gradients(tf, session, tensors, [scope["X"], scope["V"]]),
        }
