"""The words of Fortran 95 that F has rules about."""

from esharp.parse.intrinsic_names import OLDER_NAMES
from esharp.parse.outline import words

INTRINSICS = words(
    """abs achar acos adjustl adjustr aimag aint all allocated anint any asin associated atan atan2
    bit_size btest ceiling char cmplx conjg cos cosh count cpu_time cshift date_and_time dble digits
    dim dot_product dprod eoshift epsilon exp exponent floor fraction huge iachar iand ibclr ibits
    ibset ichar ieor index int ior ishft ishftc kind lbound len len_trim lge lgt lle llt log log10
    logical matmul max maxexponent maxloc maxval merge min minexponent minloc minval mod modulo
    mvbits nearest nint not null pack precision present product radix random_number random_seed
    range real repeat reshape rrspacing scale scan selected_int_kind selected_real_kind
    set_exponent shape sign sin sinh size spacing spread sqrt sum system_clock tan tanh tiny
    transfer transpose trim ubound unpack verify"""
)

F_KEYWORDS = words(
    """allocatable allocate assignment backspace call case character close complex contains cycle
    deallocate default dimension do elemental else elseif elsewhere end enddo endfile endforall
    endfunction endif endinterface endmodule endprogram endselect endsubroutine endtype endwhere
    exit forall function goto if implicit in inout inquire integer intent interface intrinsic
    module nullify only open operator optional out parameter pointer print private procedure
    program public pure read recursive result return rewind save select selectcase stop subroutine
    target then type use where write"""
)

RESERVED = F_KEYWORDS | INTRINSICS

# These are not reserved: F lacks them, or has them only after another keyword.
_OTHER_KEYWORDS = words(
    """block common continue data double doubleprecision entry equivalence external format go
    namelist none sequence to while"""
)
LOWER_CASE = RESERVED | _OTHER_KEYWORDS | OLDER_NAMES.keys()

IO_STATEMENTS = words("read write open close inquire backspace rewind endfile")
