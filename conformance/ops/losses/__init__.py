from conformance.core.op import Input

PAIR = {"input": Input(), "target": Input(label=True)}
