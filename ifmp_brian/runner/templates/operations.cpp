// Every Brian2 code object in one translation unit.
#include <algorithm>
#include <chrono>
#include <climits>
#include <cmath>
#include <cstring>
#include <ctime>
#include <fstream>
#include <iostream>
#include <utility>
{% if lists_spikes %}
#ifdef __AVX512F__
#include <immintrin.h>
#endif
{% endif %}
#include "objects.h"
#include "brianlib/common_math.h"

#ifdef WIDTH
namespace WIDTH {
{% include "units.h" %}

}
#elif defined CHOOSES_WIDTH
namespace plain {
{% include "units.h" %}

}
#define HAS __builtin_cpu_supports
static const int width = (__builtin_cpu_init(), HAS("avx2") && HAS("popcnt"))
    ? 1 + (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl")) : 0;
{% for function in operations.values() %}
namespace avx2 { void {{function}}(); }
namespace avx512 { void {{function}}(); }
void {{function}}() { width == 2 ? avx512::{{function}}() : width ? avx2::{{function}}() : plain::{{function}}(); }
{% endfor %}
#else
{% include "units.h" %}

#endif
