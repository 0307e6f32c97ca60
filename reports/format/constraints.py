"""What a stored field may hold. msgspec enforces these as it reads."""

import sys
from typing import Annotated

from msgspec import Meta

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Amount = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
ShardNumber = Annotated[int, Meta(ge=1, le=9999)]
UlpKey = Annotated[int, Meta(ge=-400, le=400)]
# This name is written to, and must not lead out of the output folder.
CaseFile = Annotated[str, Meta(pattern=r"(?a)\Acases/\w[\w.+-]{0,180}\.json\Z")]
