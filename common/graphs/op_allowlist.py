"""The allowlist of ops that may run in an external graph. All are numeric and pure.

None accesses a file or the network, calls Python, starts a process or assigns to a variable.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ..runtime import TF1, require_runtime
from ..tf1 import tf

_MATH_OPS = """Abs Acos Acosh Add AddN AddV2 All Angle Any ApproximateEqual ArgMax ArgMin Asin Asinh
    Atan Atan2 Atanh BatchMatMul BatchMatMulV2 Betainc BiasAdd BiasAddV1 Bincount BitwiseAnd
    BitwiseOr BitwiseXor Bucketize Cast Ceil Cholesky ClipByValue Complex ComplexAbs Conj Cos Cosh
    Cross Cumprod Cumsum CumulativeLogsumexp Digamma Div DivNoNan Einsum Equal Erf Erfc Erfinv
    EuclideanNorm Exp Expm1 FFT Floor FloorDiv FloorMod Greater GreaterEqual IFFT IRFFT Igamma
    Igammac Imag Inv Invert IsFinite IsInf IsNan L2Loss LeftShift Less LessEqual Lgamma Log Log1p
    LogMatrixDeterminant LogicalAnd LogicalNot LogicalOr MatMul MatrixDeterminant MatrixInverse
    MatrixSolve MatrixTriangularSolve Max Maximum Mean Min Minimum Mod Mul MulNoNan Neg NotEqual Pow
    Prod Qr RFFT Real RealDiv Reciprocal RightShift Rint Round Rsqrt SegmentMax SegmentMean
    SegmentMin SegmentProd SegmentSum Select SelectV2 SelfAdjointEigV2 Sign Sin Sinh
    SparseTensorDenseMatMul Sqrt Square SquaredDifference Sub Sum Svd Tan TruncateDiv TruncateMod
    UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Xdivy Xlog1py
    Xlogy"""
_NN_OPS = """AvgPool AvgPool3D BatchNormWithGlobalNormalization BlockLSTM BlockLSTMV2
    CTCBeamSearchDecoder CTCGreedyDecoder CTCLoss Conv2D Conv2DBackpropInput Conv3D
    Conv3DBackpropInputV2 CropAndResize DepthwiseConv2dNative Dilation2D EditDistance Elu
    FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 GRUBlockCell GatherTree InTopK InTopKV2 LRN
    LSTMBlockCell LeakyRelu LogSoftmax MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax
    NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NthElement Relu Relu6 ResizeArea
    ResizeBicubic ResizeBilinear ResizeNearestNeighbor Selu Sigmoid Softmax
    SoftmaxCrossEntropyWithLogits Softplus Softsign SparseSoftmaxCrossEntropyWithLogits Tanh TopK
    TopKV2"""
_ARRAY_OPS = """BatchToSpace BatchToSpaceND BroadcastTo Concat ConcatV2 Const DeepCopy DepthToSpace
    Diag DiagPart DynamicPartition DynamicStitch EnsureShape ExpandDims ExtractImagePatches Fill
    Gather GatherNd GatherV2 Identity IdentityN InvertPermutation LinSpace ListDiff LowerBound
    MatrixBandPart MatrixDiag MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2
    MatrixDiagV3 MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 MirrorPad OneHot OnesLike Pack Pad
    PadV2 ParallelDynamicStitch Placeholder PlaceholderWithDefault PreventGradient Range Rank
    Reshape Reverse ReverseSequence ReverseV2 Roll ScatterNd Shape ShapeN Size Slice Snapshot
    SpaceToBatch SpaceToBatchND SpaceToDepth SparseFillEmptyRows SparseReshape SparseSegmentMean
    SparseSegmentSqrtN SparseSegmentSum SparseToDense Split SplitV Squeeze StopGradient StridedSlice
    TensorScatterAdd TensorScatterSub TensorScatterUpdate Tile Transpose Unique UniqueV2
    UniqueWithCounts Unpack UpperBound Where ZerosLike"""
_CONTROL_FLOW_OPS = "ControlTrigger Enter Exit LoopCond Merge NextIteration NoOp Switch"
_TENSOR_ARRAY_METHODS = ["", *"Concat Gather Pack Read Scatter Size Unpack Write".split()]
_TENSOR_ARRAY_OPS = {
    f"TensorArray{method}{version}"
    for method in _TENSOR_ARRAY_METHODS
    for version in ("", "V2", "V3")
}
_CHECK_OPS = {"Assert", "CheckNumerics"}
# Their seed is an input, so they are deterministic.
_STATELESS_RANDOM_OPS = """StatelessMultinomial StatelessRandomGetAlg StatelessRandomGetKeyCounter
    StatelessRandomNormal StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformInt
    StatelessRandomUniformV2 StatelessTruncatedNormal"""
RANDOM_OPS = {
    "Multinomial",
    "RandomShuffle",
    "RandomStandardNormal",
    "RandomUniform",
    "RandomUniformInt",
    "TruncatedNormal",
}

ALLOWED_OPS = {
    *f"{_MATH_OPS} {_NN_OPS} {_ARRAY_OPS} {_CONTROL_FLOW_OPS}".split(),
    *_TENSOR_ARRAY_OPS,
    *_CHECK_OPS,
    *_STATELESS_RANDOM_OPS.split(),
    *RANDOM_OPS,
}
# These carry an assertion's message, or a TensorArray's handle from before TensorFlow 1.0.
_STRING_FORWARDING_OPS = ("Const", "Enter", "Identity", "Switch")


def is_pure(node: Any) -> bool:
    """Return whether `node` has an op in ALLOWED_OPS and computes nothing from strings."""
    has_string_dtype = any(
        node.attr[name].type == tf.string for name in ("dtype", "T") if name in node.attr
    )
    return node.op in ALLOWED_OPS and (node.op in _STRING_FORWARDING_OPS or not has_string_dtype)


def get_remedy(op: str) -> str:
    """Return a sentence on how to export a model whose outputs depend on the disallowed `op`."""
    if op.startswith("Cudnn"):
        return (
            "cuDNN needs a GPU. In the program, build the layers from CudnnCompatibleLSTMCell or "
            "CudnnCompatibleGRUCell, and run it with birnn exec --capture."
        )
    return "If it preprocesses the data, name a tensor after it in --inputs."


def register_contrib_ops(graph_def: Any) -> None:
    """Register the allowed ops of `graph_def` that TensorFlow loads only with tf.contrib."""
    if require_runtime() == TF1 and any(node.op == "GatherTree" for node in graph_def.node):
        import_module("tensorflow.contrib.seq2seq")
