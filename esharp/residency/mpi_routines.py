"""The procedures and names of MPI that we know. Any other is a call of code that is not in view."""

from __future__ import annotations

from enum import Enum, auto
from itertools import product

from esharp.ir.entities import Entity, Procedure, UnknownName
from esharp.records import frozen
from esharp.residency.uses import Intent


class Span(Enum):
    """For how long MPI may use a buffer."""

    CALL = auto()
    REQUEST = auto()
    EVER = auto()


@frozen
class Buffer:
    name: str
    intent: Intent
    count: str = "count"
    datatype: str = "datatype"


@frozen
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


def _names(*parts: str) -> str:
    """All the names made of one word from each part. A `-` stands for nothing."""
    joined = map("".join, product(*map(str.split, parts)))
    return " ".join(each.replace("-", "") for each in joined)


def _set(*lists: str, prefix: str = "") -> frozenset[str]:
    return frozenset(prefix + name for each in lists for name in each.split())


_COLLECTIVES = (
    _names("- neighbor_", "allgather allgatherv alltoall alltoallv alltoallw")
    + " gather gatherv scatter scatterv reduce_scatter reduce_scatter_block"
)
_FILE_ACCESS = _names("read write", "- _at _all _at_all _shared _ordered")
_PERSISTENT = _names("bcast reduce allreduce scan exscan psend precv", "_init")
_UNMEASURED = {
    Span.CALL: _set(_COLLECTIVES, _names("file_", _FILE_ACCESS), "reduce_local"),
    Span.REQUEST: _set(
        _names("i", _COLLECTIVES),
        _names(_COLLECTIVES, "_init"),
        _names("file_i", _FILE_ACCESS),
        _PERSISTENT,
        "rput rget raccumulate rget_accumulate",
    ),
    Span.EVER: _set(
        "win_create win_attach put get accumulate get_accumulate fetch_and_op compare_and_swap",
        "buffer_attach",
        _names("file_", _FILE_ACCESS, "_begin"),
    ),
}
_WITHOUT_BUFFERS = _set(
    "start startall barrier ibarrier probe iprobe mprobe improbe cancel wtime wtick",
    "get_count get_elements get_address comm_rank comm_size",
    _names("cart_", "shift coords rank get"),
    _names("type_", "commit size contiguous vector"),
    _names("win_", "lock unlock flush flush_local", "- _all"),
    _names("win_", "fence sync post start complete wait"),
)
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
# How the names start of those that take no datatype, one or three. The others take two.
_DATATYPES = {
    0: ("win_", "buffer_attach"),
    1: ("file_", "reduce", "ireduce", "fetch", "compare", *_PERSISTENT.split()),
    3: ("get_accumulate", "rget_accumulate"),
}
_WITH_DISPLACEMENTS = _set(_names("gather scatter alltoall", "v w"))
_HARMLESS = _set(
    "init init_thread initialized finalize finalized abort query_thread dims_create pack_size",
    _names("file_", "open close delete seek sync"),
    prefix="mpi_",
)
_HARMLESS_FAMILIES = _set(
    "comm_ cart_ graph_ dist_graph_ group_ type_ get_ info_ op_ error_ errhandler_",
    "file_get_ file_set_",
    prefix="mpi_",
)
# These make a window of memory that they allocate, and that no argument names.
ALLOCATES_A_WINDOW = _set("allocate allocate_shared shared_query", prefix="mpi_win_")
BASIC_DATATYPES = _set(
    "byte packed character datatype_null",
    _names("integer 2integer real 2real logical complex", "- 1 2 4 8 16 32"),
    _names("- 2", "double_precision double_complex"),
    prefix="mpi_",
)
_CONSTANTS = BASIC_DATATYPES | _set(
    "comm_world comm_self any_source any_tag status_ignore statuses_ignore",
    _names("comm proc request info op", "_null"),
    "in_place success undefined wtime wtick sum prod min max minloc maxloc",
    _names("l b", "and or xor"),
    prefix="mpi_",
)
_HANDLES = _set("comm datatype request status op win", prefix="mpi_")


def is_harmless(name: str) -> bool:
    """Whether it leaves no buffer with MPI, though it may run procedures of the user's."""
    return name in _HARMLESS or name.startswith(tuple(_HARMLESS_FAMILIES))


def routine_named(name: str) -> Routine | None:
    if not name.startswith("mpi_"):
        return None
    name = name.removeprefix("mpi_")
    if known := _BLOCKING.get(name) or _ENDING.get(name):
        return known
    is_persistent = name in _set(_names("send bsend rsend ssend recv", "_init"))
    if started := _BLOCKING.get(name[:-5] if is_persistent else name[1:] * name.startswith("i")):
        return Routine((*started.dummies, "request"), started.buffers, Span.REQUEST)
    if name in _WITHOUT_BUFFERS:
        return Routine()
    spans = (span for span, names in _UNMEASURED.items() if name in names)
    return next((Routine((), None, span, datatypes=_datatypes(name)) for span in spans), None)


def _datatypes(name: str) -> int | None:
    if any(each in name for each in _WITH_DISPLACEMENTS):
        return None
    return next((n for n, starts in _DATATYPES.items() if name.startswith(starts)), 2)


def is_mpi_value(name: str, entity: Entity | None) -> bool:
    """Whether it is a constant, a clock or a variable of MPI's, which no kernel can touch."""
    if isinstance(entity, UnknownName):
        return name in _CONSTANTS or entity.type_name in _HANDLES
    return isinstance(entity, Procedure) and not entity.scope and name in ("mpi_wtime", "mpi_wtick")
