/* How a unit's GPU kernels join the runtime. As in ../joining.c, there is no state here. */
#include "device.h"

void es_join_device(es_unit *unit, es_images *images) {
  unit->images = images;
  es_register_images(images);
}
