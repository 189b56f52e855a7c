/* How a unit's GPU kernels join the runtime. */
#include "device.h"
#include "process.h"

void es_join_device(es_unit *unit, es_images *images) {
  es_shared_settings()->has_gpu_code = true;
  unit->images = images;
  es_register_images(images);
}
