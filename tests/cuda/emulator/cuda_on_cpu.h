// As much of CUDA and Thrust as brian2cuda's projects use, on one processor core. The "GPU" has memory of its own,
// which starts as garbage, and its threads run one by one, last first. So a missing copy or an unsorted raster shows,
// but a race between threads does not.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#define __CUDA_ARCH__ 800
#define __device__
#define __global__
#define __host__
#define __shared__
#define __syncthreads()
#define __threadfence()
using std::max, std::min;

static struct { int x; } threadIdx, blockIdx, blockDim, gridDim;

template <typename... Parameters> auto launch(void (*kernel)(Parameters...), int blocks, int threads, size_t = 0) {
    return [=](Parameters... arguments) {
        assert(blocks > 0 && threads > 0);
        gridDim.x = blocks, blockDim.x = threads;
        for (blockIdx.x = blocks; blockIdx.x--;)
            for (threadIdx.x = threads; threadIdx.x--;) kernel(arguments...);
    };
}

template <typename T, typename U> T atomicAdd(T* at, U amount) { const T old = *at; return *at += amount, old; }
template <typename T, typename U, typename V> T atomicCAS(T* at, U expected, V value) {
    const T old = *at;
    return *at = old == expected ? value : old, old;
}
#define __float_as_int(x) __builtin_bit_cast(int, float(x))
#define __int_as_float(x) __builtin_bit_cast(float, int(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, double(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))

typedef enum { cudaSuccess } cudaError, cudaError_t;
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
struct cudaDeviceProp {
    int multiProcessorCount = 2, maxThreadsPerBlock = 32, maxThreadsPerMultiProcessor = 64, warpSize = 32;
    int sharedMemPerBlock = 1 << 15;
};
struct cudaFuncAttributes { int maxThreadsPerBlock = 32, numRegs = 0, sharedSizeBytes = 0, localSizeBytes = 0, constSizeBytes = 0; };

#define cudaMalloc(at, bytes) (*(void**)(at) = std::memset(std::malloc(bytes), 0x5a, bytes), cudaSuccess)
#define cudaFree(memory) (std::free(memory), cudaSuccess)
#define cudaMemset(to, value, bytes) (std::memset(to, value, bytes), cudaSuccess)
#define cudaMemcpy(to, from, bytes, kind) (std::memcpy(to, from, bytes), cudaSuccess)
#define cudaMemcpyToSymbol(symbol, from, bytes) (std::memcpy(&symbol, from, bytes), cudaSuccess)
#define cudaMemGetInfo(unused, all) (*(unused) = *(all) = size_t(1) << 32, cudaSuccess)
#define cudaGetDeviceCount(count) (*(count) = 1, cudaSuccess)
#define cudaOccupancyMaxPotentialBlockSize(blocks, threads, ...) (*(blocks) = 1, *(threads) = 32, cudaSuccess)
#define cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, ...) (*(blocks) = 1, cudaSuccess)
#define cudaGetErrorString(status) ""
#define cudaDeviceSetLimit(...) cudaSuccess
#define cudaDeviceSynchronize() cudaSuccess
#define cudaFuncGetAttributes(...) cudaSuccess
#define cudaGetDeviceProperties(...) cudaSuccess
#define cudaGetLastError() cudaSuccess
#define cudaProfilerStop() cudaSuccess
#define cudaSetDevice(...) cudaSuccess

namespace thrust {
using std::pair;
template <typename T> using host_vector = std::vector<T>;
template <typename T> using device_vector = std::vector<T>;
template <typename T> T* raw_pointer_cast(T* pointer) { return pointer; }
// Only synapses with differing delays call these, and the runner takes none.
template <typename... T> void sequence(T...) { std::abort(); }
template <typename... T> void sort_by_key(T...) { std::abort(); }
template <typename K, typename V> pair<K, V> unique_by_key(K, K, V) { std::abort(); }
}
