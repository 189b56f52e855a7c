/* For `ld -r`. Under -mcmodel=medium it would add an empty section of this name, and the next link
   would then give each large COMMON block no room at all. */
SECTIONS { /DISCARD/ : { *(LARGE_COMMON) } }
