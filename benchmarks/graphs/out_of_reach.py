"""The rewrites that no generated graph can be seen to reach, under the reason for it.

One that merely has no motif yet does not belong here.
"""

_CONTROL = "it needs control flow, which no generated graph has"
_FUNCTIONS = "it needs local functions, which no generated graph has"
_BOXES = "it needs sequences or optionals, and a generated graph has only tensors"
_ATTENTION = "it needs a whole block of attention, with more nodes than a generated graph has"
_UNWATCHED = "it runs on every graph, and what it changes is not looked for"

OUT_OF_REACH: dict[str, dict[str, tuple[str, ...]]] = {
    "ort-graph": {
        "it is for other providers than the CPU's": (
            "BiasDropoutFusion",
            "BiasSoftmaxFusion",
            "GroupQueryAttentionFusion",
            "GroupQueryAttentionPreNormFusion",
            "MatMulActivationFusion",
            "MemcpyTransformer",
            "SwiGluFusion",
        ),
        "it needs a session option that is not set by default": (
            "FreeDimensionOverrideTransformer",
        ),
        _ATTENTION: ("AttentionFusion", "EmbedLayerNormFusion"),
        "it needs ai.onnx.ml's nodes, which no generated graph has": ("LabelEncoderFusion",),
    },
    "onnxscript-optimizer": {
        _CONTROL: ("FoldConstantsPass.if_op", "LiftSubgraphInitializersToMainGraphPass"),
        _FUNCTIONS: ("InlinePass", "RemoveUnusedFunctionsPass"),
        _BOXES: (
            "FoldConstantsPass.concat_from_sequence",
            "FoldConstantsPass.sequence_at",
            "FoldConstantsPass.sequence_construct",
            "FoldConstantsPass.split_to_sequence",
        ),
        "it needs an import of a second domain, which no generated graph has": (
            "RemoveUnusedOpsetsPass",
        ),
        "the constant folder runs first, and has the same rule": ("ExpandIdentity",),
        "it looks for an attribute that Dropout has at no opset": ("dropout_inference_rule",),
    },
    "onnxslim": {_UNWATCHED: ("shape_infer",)},
    "onnxsim": {
        _CONTROL: ("eliminate_if_with_const_cond", "eliminate_loop_with_const_trip_count"),
        _BOXES: (
            "eliminate_optional_get_element",
            "eliminate_optional_has_element",
            "eliminate_sequence_at_construct",
            "eliminate_sequence_length_construct",
        ),
        _ATTENTION: ("fuse_attention", "fuse_gqa"),
        _UNWATCHED: ("eliminate_deadend", "eliminate_unused_initializer", "shape_inference"),
    },
}
