"""Drawing cases: the choices, the regimes of values, and the hypothesis strategies."""
