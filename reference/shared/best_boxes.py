"""Suppression whose result is the scores themselves, with 0 for each dropped box."""

from dataclasses import dataclass, replace

import numpy as np

from reference.numerics import Array
from reference.shared.suppression import Kept, Suppression


@dataclass(frozen=True, kw_only=True)
class KeptScores(Suppression):
    """`scores` ranks the boxes, and `shown` is what the result holds for a kept one."""

    shown: Array

    def answer(self) -> Kept:
        kept, result = self.kept(), np.zeros_like(self.shown)
        result[kept] = self.shown[kept]
        return Kept(result, self._result_objection, self)

    def _result_objection(self, result: Array) -> str | None:
        if result.shape != self.shown.shape:
            return f"{len(result)} scores for {len(self.shown)} boxes"
        kept = np.flatnonzero(result != 0)
        for box in kept[result[kept] != self.shown[kept]][:1]:
            return f"box {box} has neither its own score nor 0"
        # A processor may compare a subnormal score as 0, and still copy it whole.
        flushed = replace(self, scores=np.where(np.abs(self.scores) < self.p.flush, 0, self.scores))
        objection = self._set_objection(kept)
        return objection if objection and flushed._set_objection(kept) else None

    def _set_objection(self, kept: Array) -> str | None:
        return self.objection(kept[np.argsort(-self.scores[kept], kind="stable")])

    def _greedy_objection(self, kept: Array, eligible: Array) -> str | None:
        """`kept` lacks the boxes that score 0, any of which may have been kept too."""
        objection = super()._greedy_objection(kept, eligible)
        hidden = eligible & (self.shown == 0)
        if objection is None or not hidden.any():
            return objection
        every = np.arange(len(self.scores))
        among_themselves = super()._greedy_objection(kept, eligible & np.isin(every, kept))
        return among_themselves or (None if self._completes(kept, eligible, hidden) else objection)

    def _completes(self, kept: Array, eligible: Array, hidden: Array) -> bool:
        """Whether also keeping some `hidden` boxes accounts for every dropped box."""
        must, may = self._decisions(np.arange(len(self.scores)))
        covers = (may & (self.scores[:, None] >= self.scores)) | np.eye(len(may), dtype=bool)

        def search(chosen: list[int], free: Array, left: Array) -> bool:
            if self.limit and len(chosen) == self.limit:
                return not (self.scores[left] > self.scores[chosen].min()).any()
            stuck = left & ~free
            if not stuck.any():  # Each free box can account for itself.
                last = self.scores[chosen].min(initial=0)
                if not self.limit or not left.any() or last == 0:
                    return True
            options = free
            if not self.limit:  # Without a limit to use up, only a box's suppressors can help it.
                helpers = covers[:, stuck] & free[:, None]
                options = helpers[:, helpers.sum(axis=0).argmin()]
            free = free.copy()
            for box in np.flatnonzero(options).tolist():
                free[box] = False
                if search([*chosen, box], free & ~must[box], left & ~covers[box]):
                    return True
            return False

        free, left = hidden & ~must[kept].any(axis=0), eligible & ~covers[kept].any(axis=0)
        return search(kept.tolist(), free, left)
