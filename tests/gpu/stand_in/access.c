/* Loads, stores and atomics. Each is checked against the bytes of one allocation or variable. */
#include "machine.h"

typedef struct {
  u64 start, size; /* as generic addresses */
  char *host;
  u64 lane_stride; /* local memory differs from lane to lane */
  bool read_only;
} Region;

typedef char *Places[LANES];

static Space space_at(u64 address) {
  u64 offset = address - WINDOW;
  if (offset > UINT32_MAX) return GLOBAL;
  return offset >= LOCAL_BASE ? LOCAL : offset >= 2 * PARAMETER_BASE ? SHARED : PARAMETER;
}

static u64 local_base(const Frame *frame) { return LOCAL_BASE + (u64)frame->depth * LOCAL_SPACING; }

static Region local_region(const Frame *frame, u64 address) {
  Region found = {0};
  while (frame && address < WINDOW + local_base(frame)) frame = frame->caller;
  if (!frame) return found;
  EACH(variable, frame->function->locals) {
    u64 start = WINDOW + local_base(frame) + variable->address;
    if (start <= address)
      found = (Region){start, variable->size, frame->locals + variable->address,
                       frame->function->frame_bytes, false};
  }
  return found;
}

static Region shared_region(u64 address) {
  const Launch *launch = block.launch;
  EACH(variable, launch->kernel->shared)
    if (address - (WINDOW + variable->address) + SHARED_SPACING / 2 < SHARED_SPACING)
      return (Region){WINDOW + variable->address, variable->size, variable->shared, 0, false};
  return (Region){WINDOW + DYNAMIC_SHARED_BASE, launch->dynamic_shared, block.dynamic_shared};
}

/* The region that an address is in or near, if the instruction's space can reach it. */
static Region region_near(const Warp *warp, Space wanted, u64 address) {
  const Function *kernel = block.launch->kernel;
  Space space = space_at(address);
  bool reaches = wanted == GENERIC || wanted == space || (wanted == CONSTANT && space == GLOBAL) ||
                 (wanted == PARAMETER && space == LOCAL);
  if (!reaches) return (Region){0};
  if (space == LOCAL) return local_region(warp->frame, address);
  if (space == SHARED) return shared_region(address);
  if (space == PARAMETER)
    return (Region){WINDOW + PARAMETER_BASE, kernel->parameter_bytes, block.launch->parameters, 0,
                    true};
  const Allocation *found = allocation_near(address);
  if (!found || (found->owner != kernel->module->owner && found->origin != PINNED_MEMORY))
    return (Region){0};
  return (Region){found->address, found->size, found->host, 0, found->read_only};
}

static _Noreturn void bad_access(const Warp *warp, const Instruction *self, int lane, u64 address,
                                 Region region, bool stores) {
  static const char *const spaces[] = {[GLOBAL] = "global", [SHARED] = "shared",
                                       [LOCAL] = "local", [PARAMETER] = "parameter"};
  const char *verb = stores ? "store" : "load";
  int bytes = self->count * self->bits / 8;
  if (!region.start)
    fault(ILLEGAL_ADDRESS, warp, lane, self, "%s of %d bytes at %#lx, which is not device memory",
          verb, bytes, address - window_of(self->space));
  bool inside = holds(region.start, region.size, address, bytes);
  bool misaligned = inside && address % bytes;
  fault(misaligned ? MISALIGNED_ADDRESS : ILLEGAL_ADDRESS, warp, lane, self,
        "%s %s of %d bytes at offset %ld of %lu bytes of %s memory",
        misaligned ? "misaligned" : inside ? "forbidden" : "out-of-bounds", verb, bytes,
        (i64)(address - region.start), region.size, spaces[space_at(address)]);
}

/* Finds where each active lane's bytes are. Most often one region serves them all. */
static void locate(const Warp *warp, const Instruction *self, u32 active, bool stores,
                   Places places) {
  const u64 bytes = self->count * self->bits / 8, window = window_of(self->space);
  const u64 *base = lanes_of(warp, self->address);
  Register addresses, hosts, found;
  EACH_LANE(lane) addresses[lane] = ((base[lane] + self->offset) & self->address_mask) + window;
  while (active) {
    int first = __builtin_ctz(active);
    Region region = region_near(warp, self->space, addresses[first]);
    u64 served = 0;
    for (u64 lane = 0; lane < LANES; lane++) {
      u64 offset = addresses[lane] - region.start;
      served |= (u64)((offset <= region.size - bytes) & !(addresses[lane] & (bytes - 1))) << lane;
      found[lane] = (u64)region.host + offset + lane * region.lane_stride;
    }
    if (region.size < bytes || !(served >> first & 1) || (stores && region.read_only))
      bad_access(warp, self, first, addresses[first], region, stores);
    blend(hosts, found, served);
    active &= ~served;
  }
  memcpy(places, hosts, sizeof hosts);
}

static void locate_in_frame(const Frame *frame, const Instruction *self, Places places) {
  char *first = frame->locals + self->offset;
  u64 stride = frame->function->frame_bytes;
  EACH_LANE(lane) places[lane] = first + lane * stride;
}

/* Runs the statement with `bytes` as a constant, so that each memcpy is one move. */
#define FOR_WIDTH(bits, statement)                                                                 \
  switch (bits) {                                                                                  \
  case 8: { enum { bytes = 1 }; statement; break; }                                                \
  case 16: { enum { bytes = 2 }; statement; break; }                                               \
  case 32: { enum { bytes = 4 }; statement; break; }                                               \
  default: { enum { bytes = 8 }; statement; break; }                                               \
  }

static inline u64 read_bytes(const char *place, int bytes, u64 sign) {
  u64 value = 0;
  memcpy(&value, place, bytes);
  return (value ^ sign) - sign;
}

static void gather(Warp *warp, const Instruction *self, u32 active, Places places) {
  const u64 sign = self->sign;
  for (int at = 0; at < self->count; at++) {
    u64 *out = lanes_of(warp, self->in[at]);
    FOR_WIDTH(self->bits, EACH_ACTIVE(lane, active) out[lane] =
                              read_bytes(places[lane] + at * bytes, bytes, sign))
  }
}

static void scatter(Warp *warp, const Instruction *self, u32 active, Places places) {
  for (int at = 0; at < self->count; at++) {
    const u64 *values = lanes_of(warp, self->in[at]);
    FOR_WIDTH(self->bits,
              EACH_ACTIVE(lane, active) memcpy(places[lane] + at * bytes, &values[lane], bytes))
  }
}

void load(Warp *warp, const Instruction *self, u32 active) {
  Places places;
  locate(warp, self, active, false, places);
  gather(warp, self, active, places);
}

void store(Warp *warp, const Instruction *self, u32 active) {
  Places places;
  locate(warp, self, active, true, places);
  scatter(warp, self, active, places);
}

void load_from_frame(Warp *warp, const Instruction *self, u32 active) {
  Places places;
  locate_in_frame(warp->frame, self, places);
  gather(warp, self, active, places);
}

void store_in_frame(Warp *warp, const Instruction *self, u32 active) {
  Places places;
  locate_in_frame(warp->frame, self, places);
  scatter(warp, self, active, places);
}

static void broadcast(u64 *out, u64 value, u32 active) {
  for (u64 lane = 0; lane < LANES; lane++) out[lane] = (u64)active >> lane & 1 ? value : out[lane];
}

void load_parameter(Warp *warp, const Instruction *self, u32 active) {
  const char *place = block.launch->parameters + (self->offset - PARAMETER_BASE);
  for (int at = 0; at < self->count; at++) {
    u64 value;
    FOR_WIDTH(self->bits, value = read_bytes(place + at * bytes, bytes, self->sign))
    broadcast(lanes_of(warp, self->in[at]), value, active);
  }
}

void address_in_frame(Warp *warp, const Instruction *self, u32 active) {
  broadcast(lanes_of(warp, self->out), local_base(warp->frame) + self->offset, active);
}

void test_space(Warp *warp, const Instruction *self, u32 active) {
  EACH_ACTIVE(lane, active)
    lanes_of(warp, self->out)[lane] = space_at(lanes_of(warp, self->in[0])[lane]) == self->space;
}

static u64 float_sum(u64 a, u64 b, int bits) {
  union {
    u64 bits;
    float f32;
    double f64;
  } x = {a}, y = {b};
  if (bits == 32)
    x.f32 += y.f32;
  else
    x.f64 += y.f64;
  return x.bits;
}

u64 combine(const Instruction *self, u64 old, u64 operand, u64 replacement) {
  old &= self->mask;
  operand &= self->mask;
  bool is_less = (old ^ self->sign) < (operand ^ self->sign);
  switch (self->mode) {
  case ATOMIC_ADD: return old + operand;
  case ATOMIC_MIN: return is_less ? old : operand;
  case ATOMIC_MAX: return is_less ? operand : old;
  case ATOMIC_AND: return old & operand;
  case ATOMIC_OR: return old | operand;
  case ATOMIC_XOR: return old ^ operand;
  case ATOMIC_EXCHANGE: return operand;
  case ATOMIC_CAS: return old == operand ? replacement : old;
  case ATOMIC_INCREMENT: return is_less ? old + 1 : 0;
  case ATOMIC_DECREMENT: return !old || old > operand ? operand : old - 1;
  default: return float_sum(old, operand, self->bits);
  }
}

void update_atomically(Warp *warp, const Instruction *self, u32 active) {
  Places places;
  locate(warp, self, active, true, places);
  EACH_ACTIVE(lane, active) {
    u64 old = read_bytes(places[lane], self->bits / 8, self->sign);
    u64 new = combine(self, old, lanes_of(warp, self->in[0])[lane],
                      lanes_of(warp, self->in[1])[lane]);
    memcpy(places[lane], &new, self->bits / 8);
    lanes_of(warp, self->out)[lane] = old;
  }
}
