"""The procedures and names of MPI that we know. Any other is a call of code that is not in view."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum, auto

from esharp.ir.entities import Entity, Procedure, UnknownName
from esharp.residency.uses import Intent


class Span(Enum):
    """For how long MPI may use a buffer."""

    CALL = auto()
    REQUEST = auto()
    EVER = auto()


@dataclass(frozen=True)
class Buffer:
    name: str
    intent: Intent
    count: str = "count"
    datatype: str = "datatype"


@dataclass(frozen=True)
class Routine:
    dummies: tuple[str, ...] = ()  # the standard's names, as far as we need them
    buffers: tuple[Buffer, ...] | None = ()  # None: any argument may be one, of any length
    span: Span = Span.CALL
    ends: str = ""  # the dummy whose requests it may complete
    datatypes: int | None = None  # how many it takes, if its buffers start where they are given


def _routine(dummies: str, *buffers: Buffer, span: Span = Span.CALL, ends: str = "") -> Routine:
    return Routine(tuple(dummies.split()), buffers, span, ends)


_SENT, _RECEIVED = Buffer("buf", Intent.READ), Buffer("buf", Intent.WRITE)
_REDUCED = Buffer("sendbuf", Intent.READ), Buffer("recvbuf", Intent.WRITE)
_BLOCKING = {
    **dict.fromkeys(
        ("send", "bsend", "rsend", "ssend"), _routine("buf count datatype dest tag comm", _SENT)
    ),
    "recv": _routine("buf count datatype source tag comm", _RECEIVED),
    "mrecv": _routine("buf count datatype message", _RECEIVED),
    "sendrecv_replace": _routine(
        "buf count datatype dest sendtag source recvtag comm",
        _RECEIVED,
    ),
    "sendrecv": _routine(
        "sendbuf sendcount sendtype dest sendtag recvbuf recvcount recvtype source recvtag comm",
        Buffer("sendbuf", Intent.READ, "sendcount", "sendtype"),
        Buffer("recvbuf", Intent.WRITE, "recvcount", "recvtype"),
    ),
    "bcast": _routine("buffer count datatype root comm", Buffer("buffer", Intent.WRITE)),
    "pack": _routine(
        "inbuf incount datatype outbuf outsize position comm",
        Buffer("inbuf", Intent.READ, "incount"),
        Buffer("outbuf", Intent.WRITE, "", ""),
    ),
    "unpack": _routine(
        "inbuf insize position outbuf outcount datatype comm",
        Buffer("inbuf", Intent.READ, "", ""),
        Buffer("outbuf", Intent.WRITE, "outcount"),
    ),
    "reduce": _routine("sendbuf recvbuf count datatype op root comm", *_REDUCED),
    **dict.fromkeys(
        ("allreduce", "scan", "exscan"),
        _routine("sendbuf recvbuf count datatype op comm", *_REDUCED),
    ),
}
_COLLECTIVE = r"""(neighbor_)?(allgatherv?|alltoall[vw]?) | gatherv? | scatterv?
    | reduce_scatter(_block)?"""
_FILE_ACCESS = r"(read|write)(_at|_all|_at_all|_shared|_ordered)?"
_UNMEASURED = {
    Span.CALL: rf"{_COLLECTIVE} | file_{_FILE_ACCESS} | reduce_local",
    Span.REQUEST: rf"""i({_COLLECTIVE}) | ({_COLLECTIVE})_init | file_i{_FILE_ACCESS}
        | (bcast|(all)?reduce|(ex)?scan|psend|precv)_init | r(put|get|accumulate|get_accumulate)""",
    Span.EVER: rf"""win_(create|attach) | put | get | (get_)?accumulate | fetch_and_op
        | compare_and_swap | buffer_attach | file_{_FILE_ACCESS}_begin""",
}
_WITHOUT_BUFFERS = r"""start(all)? | i?barrier | i?m?probe | get_(count|elements|address) | cancel
    | comm_(rank|size) | cart_(shift|coords|rank|get) | type_(commit|size|contiguous|vector)
    | win_(fence|(un)?lock(_all)?|flush(_local)?(_all)?|sync|post|start|complete|wait)
    | wtime | wtick"""
_ENDING = {
    **dict.fromkeys(("wait", "test"), _routine("request", ends="request")),
    **dict.fromkeys(
        ("waitall", "waitany", "testall", "testany"),
        _routine("count array_of_requests", ends="array_of_requests"),
    ),
    **dict.fromkeys(
        ("waitsome", "testsome"), _routine("incount array_of_requests", ends="array_of_requests")
    ),
    "request_free": _routine("request", span=Span.EVER, ends="request"),
}
# The patterns of those that take no datatype, one or three. The others take two.
_DATATYPES = {
    0: r"win_.* | buffer_attach",
    1: r"file_.* | i?reduce.* | (bcast|allreduce|(ex)?scan|psend|precv)_init | fetch.* | compare.*",
    3: r"r?get_accumulate",
}
_WITH_DISPLACEMENTS = re.compile(r".*(gather|scatter|alltoall)[vw].*")
# These leave no buffer with MPI, though they may run procedures of the user's.
HARMLESS = re.compile(
    r"""mpi_(init(_thread|ialized)? | finalized? | abort | query_thread | dims_create | pack_size
    | (comm|cart|graph|dist_graph|group|type|get|info|op|error|errhandler)_\w+
    | file_(open|close|delete|seek|sync|[sg]et_\w+))""",
    re.X,
)
# These make a window of memory that they allocate, and that no argument names.
ALLOCATES_A_WINDOW = re.compile(r"mpi_win_(allocate(_shared)?|shared_query)")

BASIC_DATATYPE = re.compile(
    r"""mpi_(byte | packed | (2?(integer|real)|logical|complex)\d* | character
    | 2?double_(precision|complex) | datatype_null)""",
    re.X,
)
_CONSTANT = re.compile(
    BASIC_DATATYPE.pattern
    + r"""| mpi_(comm_(world|self|null) | (proc|request|info|op)_null | any_(source|tag)
    | status(es)?_ignore | in_place | success | undefined | wtime | wtick
    | sum | prod | (min|max)(loc)? | [lb](and|x?or))""",
    re.X,
)
_HANDLE = re.compile(r"(?i)does not model the type \(mpi_(comm|datatype|request|status|op|win)\)")


def routine_named(name: str) -> Routine | None:
    if not name.startswith("mpi_"):
        return None
    name = name.removeprefix("mpi_")
    if known := _BLOCKING.get(name) or _ENDING.get(name):
        return known
    is_persistent = re.fullmatch(r"([brs]?send|recv)_init", name)
    if started := _BLOCKING.get(name[:-5] if is_persistent else name[1:] * name.startswith("i")):
        return Routine((*started.dummies, "request"), started.buffers, Span.REQUEST)
    if re.fullmatch(_WITHOUT_BUFFERS, name, re.X):
        return Routine()
    spans = (span for span, names in _UNMEASURED.items() if re.fullmatch(names, name, re.X))
    return next((Routine((), None, span, datatypes=_datatypes(name)) for span in spans), None)


def _datatypes(name: str) -> int | None:
    if _WITH_DISPLACEMENTS.fullmatch(name):
        return None
    return next((n for n, names in _DATATYPES.items() if re.fullmatch(names, name, re.X)), 2)


def is_mpi_value(name: str, entity: Entity | None) -> bool:
    """Whether it is a constant, a clock or a variable of MPI's, which no kernel can touch."""
    if isinstance(entity, UnknownName):
        return bool(_CONSTANT.fullmatch(name) or _HANDLE.search(entity.why))
    return isinstance(entity, Procedure) and not entity.scope and name in ("mpi_wtime", "mpi_wtick")
