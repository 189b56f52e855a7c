"""Whole kernels on the stand-in driver: divergence, barriers, calls, and faults."""

import ctypes
from ctypes import c_int, c_uint64, c_void_p

import numpy as np
import pytest
from stand_in_support import CudaError, Driver, ptx_of


@pytest.fixture
def driver(tmp_path):
    return Driver(tmp_path).open()


def run(driver, source, grid, block, *arguments, options=(), **keywords):
    return driver.run(driver.kernel(ptx_of(source, *options)), grid, block, *arguments, **keywords)


def test_every_thread_of_an_uneven_grid_runs_once(driver):
    source = """KERNEL k(int *out) {
      int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      out[block * 105 + thread] += block * 105 + thread + 1; }"""
    out = run(driver, source, (3, 5, 3), (7, 5, 3), np.zeros(45 * 105, "i4"))
    assert (out == np.arange(out.size) + 1).all()


@pytest.mark.parametrize("options", [(), ("-lineinfo",), ("-G",)])
def test_divergent_loops_recursion_and_function_pointers(driver, options):
    source = """
    struct Pair { char tag; double value; short more[3]; };
    __device__ __noinline__ int fibonacci(int n) {
      return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
    __device__ __noinline__ Pair bump(Pair p, int at, int *calls) {
      p.more[at] += p.tag; p.value *= 2; ++*calls; return p; }
    __device__ int twice(int n) { return 2 * n; }
    __device__ int (*table[])(int) = {twice, fibonacci};
    KERNEL k(int *out) {
      int steps = 0, calls = 0;
      for (int n = I + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
      Pair p = {-3, 1.0, {10, 20, 30}};
      for (int at = 0; at < I % 4; at++) p = bump(p, at, &calls);
      out[3 * I] = steps;
      out[3 * I + 1] = table[I % 2](I % 10);
      out[3 * I + 2] = p.value + p.more[0] + p.more[1] + p.more[2] + 100 * calls; }"""

    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    second = [0, 1, 4, 2, 8, 5, 12, 13, 16, 34]
    expected = [[steps(i + 1), second[i % 10], 2 ** (i % 4) + 60 + 97 * (i % 4)] for i in range(80)]
    assert run(driver, source, 2, 40, np.zeros((80, 3), "i4"), options=options).tolist() == expected


def test_struct_parameters_tables_and_generic_addresses(driver):
    source = """
    struct Given { char small; double scale; int weights[4]; };
    __device__ int primes[] = {2, 3, 5, 7};
    __device__ const int *from_second = primes + 1;
    __constant__ int squares[] = {0, 1, 4, 9};
    __device__ __noinline__ int at(const int *items, int index) { return items[index]; }
    KERNEL k(double2 *out, const __grid_constant__ Given given, Given copied) {
      __shared__ int common[1];
      int own[1] = {(int)I};
      common[0] = 1000;
      const int *places[] = {from_second, squares + 2, given.weights + 3, common, own};
      out[I] = {at(places[I % 5], 0) * given.scale, (double)copied.weights[I % 4] + copied.small};
    }"""

    class Given(ctypes.Structure):
        _fields_ = (("small", ctypes.c_byte), ("scale", ctypes.c_double), ("weights", c_int * 4))

    given = Given(-1, 0.5, (10, 20, 30, 40))
    out = run(driver, source, 1, 10, np.zeros((10, 2)), given, given)
    assert out.tolist() == [[[3, 4, 40, 1000, i][i % 5] / 2, 9 + i % 4 * 10] for i in range(10)]


BLOCK_SUM = """
extern __shared__ int parts[];
__device__ __noinline__ void fold(int half) {
  SYNC;
  if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
}
KERNEL k(int *sums) {
  if (threadIdx.x >= 128) return;
  parts[threadIdx.x] = I;
  for (int half = 64; half; half /= 2) fold(half);
  if (threadIdx.x == 0) sums[blockIdx.x] = parts[0];
}"""
BROADCAST = """KERNEL k(int *out) {
  volatile __shared__ int value;
  if (threadIdx.x == WRITER) value = 7;
  SYNC;
  out[I] = value;
}"""


@pytest.mark.parametrize("barrier", ["__syncthreads()", ""])
def test_the_answer_is_right_only_with_its_barrier(driver, barrier):
    options = (f"-DSYNC={barrier}",)
    sums = run(driver, BLOCK_SUM, 3, 140, np.zeros(3, "i4"), shared=512, options=options)
    assert (sums == np.arange(420).reshape(3, 140)[:, :128].sum(1)).all() == bool(barrier)
    for writer in (0, 63):
        defined = (*options, f"-DWRITER={writer}")
        out = run(driver, BROADCAST, 2, 64, np.zeros(128, "i4"), options=defined)
        assert (out == 7).all() == bool(barrier)


@pytest.mark.parametrize("step", [1, -1])
def test_a_shift_in_place_gives_a_wrong_answer(driver, step):
    source = "KERNEL k(int *a, int step) { a[I + 1] = a[I + 1 + step]; }"
    shifted = run(driver, source, 4, 32, np.arange(130, dtype="i4"), c_int(step))
    assert (shifted[1:-1] != np.arange(1, 129) + step).any()


def test_shuffles_and_votes_after_divergence(driver):
    source = """KERNEL k(int *out) {
      int *own = out + 10 * I, value = I;
      if (__builtin_expect(I % 3 == 0, 0)) value += atomicAdd(own, 0);
      own[0] = __shfl_down_sync(~0u, value, 3);
      own[1] = __shfl_up_sync(~0u, value, 2, 8);
      own[2] = __shfl_xor_sync(~0u, (double)value, 5);
      own[3] = __shfl_sync(~0u, value, 1, 16);
      own[4] = __ballot_sync(~0u, I % 32 < 5);
      own[5] = __all_sync(~0u, I < 40) + 2 * __any_sync(~0u, I == 40);
      own[6] = __reduce_add_sync(I % 2 ? 0xAAAAAAAA : 0x55555555, value);
      own[7] = __syncthreads_count(I % 4 == 0);
      own[8] = __syncthreads_and(I < 63) + 2 * __syncthreads_or(I == 63);
      volatile __shared__ int passed[64];
      if (I % 2) { passed[I] = value; __syncwarp(); own[9] = passed[I - 1]; }
      else { passed[I] = -value; __syncwarp(); own[9] = 2 * passed[I + 1]; } }"""
    expected = [
        [
            *(i + 3 * (i % 32 < 29), i - 2 * (i % 8 >= 2), i ^ 5, i // 16 * 16 + 1, 31),
            *(1 + i // 32, sum(range(i // 32 * 32 + i % 2, i // 32 * 32 + 32, 2)), 16, 2),
            1 - i if i % 2 else 2 * i + 2,
        ]
        for i in range(64)
    ]
    assert run(driver, source, 1, 64, np.zeros((64, 10), "i4")).tolist() == expected


def test_atomics(driver):
    source = """KERNEL k(int *a, double *sum) {
      atomicAdd(a, 1); atomicMin(a + 1, 50 - (int)I); atomicMax((unsigned *)a + 2, I);
      atomicOr(a + 3, 1 << I % 8); atomicInc((unsigned *)a + 4, 6); atomicAdd(sum, I * 0.5);
      __threadfence();
      for (int seen = -1, old = 0; seen != old;) seen = old, old = atomicCAS(a + 5, old, old + 2);
    }"""
    total = np.zeros(1)
    assert run(driver, source, 2, 50, np.zeros(6, "i4"), total).tolist() == [
        100,
        -49,
        99,
        255,
        2,
        200,
    ]
    assert total[0] == 2475


def test_the_hosts_floating_point_state_is_kept(driver):
    libm = ctypes.CDLL("libm.so.6")
    source = "KERNEL k(float *a, int zero) { a[0] /= 3; a[1] = a[1] / zero + I / zero; }"
    kernel, values = driver.kernel(ptx_of(source)), np.array([-1, 1], "f4")
    address = driver.upload(values)
    upward = next(mode for mode in (0x800, 0x400000) if libm.fesetround(mode) == 0)
    libm.feclearexcept(-1)
    try:
        driver.launch(kernel, 1, 1, address, c_int(0))
        assert (libm.fegetround(), libm.fetestexcept(-1)) == (upward, 0)
    finally:
        libm.fesetround(0)
    assert driver.download(address, values).tolist() == [np.float32(-1) / np.float32(3), np.inf]


FAULTS = """
__device__ __noinline__ void put(volatile int *items, int at) { items[at] = 1; }
KERNEL global(int *a, int at) { a[I == 20 ? at : 0] = 1; }
KERNEL shared(int *a, int at) { __shared__ int s[10], t[10]; put(t, 0); put(s, at); }
KERNEL dynamic(int *a, int at) { extern __shared__ int d[]; put(d, at); }
KERNEL local(int *a, int at) { int own[10]; put(own, at); }
KERNEL misaligned(char *a, int at) { *(int *)(a + at) = 1; }
KERNEL trapping(int *a, int at) { if (at) __trap(); }"""


@pytest.mark.parametrize(
    ("name", "good", "bad", "code", "message"),
    [
        (
            "global",
            9,
            10,
            700,
            "thread (20,0,0): out-of-bounds store of 4 bytes at offset 40 of 40",
        ),
        ("global", 0, -1, 700, "at offset -4 of 40 bytes of global memory"),
        ("shared", 9, 10, 700, "at offset 40 of 40 bytes of shared memory"),
        ("dynamic", 9, 10, 700, "at offset 40 of 40 bytes of shared memory"),
        ("local", 9, 10, 700, "at offset 40 of 40 bytes of local memory"),
        ("misaligned", 4, 2, 716, "misaligned store"),
        ("trapping", 0, 1, 719, "trap"),
    ],
)
def test_a_fault_is_late_and_sticky(driver, capfd, name, good, bad, code, message):
    kernel, address = driver.kernel(ptx_of(FAULTS), name), driver.allocate(40)
    driver.launch(kernel, 1, 32, address, c_int(good), shared=40)
    driver.cuCtxSynchronize()
    driver.launch(kernel, 1, 32, address, c_int(bad), shared=40)
    driver.launch(kernel, 1, 32, address, c_int(good), shared=40)
    for call in (driver.cuCtxSynchronize, driver.cuCtxSynchronize, lambda: driver.allocate(8)):
        with pytest.raises(CudaError) as failed:
            call()
        assert failed.value.code == code
    assert message in capfd.readouterr().err


@pytest.mark.parametrize("freed", [False, True])
def test_a_kernel_cannot_use_host_or_freed_memory(driver, freed):
    values = np.zeros(1, "i4")
    address = driver.allocate(4) if freed else c_void_p(values.ctypes.data)
    if freed:
        driver.cuMemFree_v2(address)
    other = driver.allocate(4)
    driver.launch(driver.kernel(ptx_of(FAULTS), "global"), 1, 1, address, c_int(0))
    with pytest.raises(CudaError) as failed:
        driver.download(other, values)
    assert (failed.value.code, values[0]) == (700, 0)


def test_mapped_memory_shows_which_launch_faulted(driver):
    source = "KERNEL k(volatile int *progress, int n, int *a) { *progress = n; a[n] = 0; }"
    host = driver.get(c_void_p, "cuMemHostAlloc", ctypes.c_size_t(4), 2)
    progress = driver.get(c_uint64, "cuMemHostGetDevicePointer_v2", host, 0)
    kernel, address = driver.kernel(ptx_of(source)), driver.allocate(12)
    for number in range(6):
        driver.launch(kernel, 1, 1, progress, c_int(number), address)
    assert (driver.raw.cuCtxSynchronize(), c_int.from_address(host.value).value) == (700, 3)
