from conformance.core.op import Input

SCORED = {
    "boxes": Input("n 4", label=True, may_be_empty=True),
    "scores": Input("n", may_be_empty=True),
}
