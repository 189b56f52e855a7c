/* What an OpenCL kernel may need, and a device may lack. The host and the device read this file. */
#ifndef ESHARP_FEATURES_H
#define ESHARP_FEATURES_H

#define ES_DOUBLES 1
#define ES_EXACT_FLOATS 2 /* real(4) keeps subnormal numbers, and rounds as IEEE 754 says */
#define ES_ADDRESSES 4    /* shared virtual memory, so that a kernel can follow a pointer */

#endif
